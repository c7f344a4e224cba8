/* Keys that another program prints. Its arguments and its messages may be secret, and are not
 * shown. */
#pragma once

#include "service/s3/keys.h"

/* `command` is split into words as by a shell, but none is run. */
struct keys *credential_process_run(const char *command, const _Atomic int64_t *deadline_us,
				    GError **error);
