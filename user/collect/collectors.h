/* Which collectors a capture and its recordings have. */
#pragma once

#include "collect/loop.h"

/*
 * Opens the collectors that belong to the recording or, if that is NULL, those that all recordings
 * share.
 */
bool collectors_open(struct capture *capture, struct recording *recording, GError **error);
void collectors_close(struct capture *capture, struct recording *recording);
