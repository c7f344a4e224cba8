/* Which collectors a capture and its recordings have. */
#pragma once

#include "collect/loop.h"

/* Opens those that a recording wants for itself or, for NULL, the shared ones. */
bool collectors_open(struct capture *capture, struct recording *recording, GError **error);
void collectors_close(struct capture *capture, struct recording *recording);
