/* An fdata file, whether ours or BOLT's, read back against the binary that it describes. */
#pragma once

#include "formats/bolt/bolt.h"

/* Of struct bolt_branch. `names` is from bolt_names_of(). Other lines are left out. */
GArray *bolt_read_fdata(const GString *fdata, GHashTable *names);
