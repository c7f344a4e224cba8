/*
 * Writes a capture's profile to its output path. While that fails, as on a full disk, it goes to a
 * rescue file in a temporary folder.
 */
#pragma once

#include "profile/profile.h"

struct session_output;

/* Checks that the path can be written, and changes nothing there. */
struct session_output *session_output_open(const char *path, GError **error);
void session_output_free(struct session_output *output);

/* False while the last one is being written, and for a stream, which takes one profile only. */
bool session_output_wants_checkpoint(const struct session_output *output);

/* The CPU time that writing the last checkpoint took. Call it only while another is wanted. */
uint64_t session_output_writing_cost_ns(const struct session_output *output);

/* Takes over the profile, and writes it in a thread, since a slow disk must not stall the capture.
 */
void session_output_checkpoint(struct session_output *output, struct profile *profile);

/* If only the rescue file could be written, this fails and names that file. */
bool session_output_finish(struct session_output *output, struct profile *profile, GError **error);
