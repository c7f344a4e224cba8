/* An indexed MemProf file as the YAML that llvm-profdata writes and reads. */
#pragma once

#include "base/array.h"

/* `names`, unless NULL, leads from GUIDs to printable text that becomes a comment. */
bool memprof_show(const uint8_t *data, size_t size, GHashTable *names, GString *out,
		  GError **error);
