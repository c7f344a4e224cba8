/* Whether BOLT can work on a binary, and what to do if not. */
#pragma once

#include "binary/binary.h"
#include "formats/bolt/file_image.h"

bool bolt_has_rewritten(const struct binary *binary);
/* Such a file needs its symbols, and the table that leads back to the original's addresses. */
bool bolt_require_translatable(const struct binary *binary, GError **error);
/* The file that BOLT's note says it was made from, if that is still there; else NULL. */
char *bolt_noted_input(const struct binary *binary);

/* `elf` is the binary's own, or its debug file's. */
bool bolt_require_symbols(const struct binary *binary, Elf *elf, GError **error);

bool bolt_require_pseudo_probes(const struct binary *binary, GError **error);

/* All that rewriting needs. `flag` is the one with which the user can name a better copy. */
bool bolt_require_rewritable(const struct binary *binary, const char *flag, GError **error);

/*
 * BOLT gives every binary that it makes from one original the same build id, so that their profiles
 * could be mixed up. This keeps the first half of the id and derives the rest from the code.
 */
void bolt_renew_build_id(struct file_image *output);

/* Replaces some text in BOLT's note of its command line. */
void bolt_amend_note(struct file_image *output, const char *before, const char *after);

/* Whether the ids are those of an original and of a binary that was made from it. */
bool bolt_ids_are_related(const char *original, const char *rewritten);
