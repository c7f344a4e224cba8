/*
 * Under a probe, the kernel runs the instruction that is in the file. That would harm a process
 * whose own code differs, as after text relocations or live patching.
 */
#pragma once

#include "collect/core/recording.h"

struct live_code;

struct live_code *live_code_new(const struct member *member, const struct image *image);
void live_code_free(struct live_code *code);
DEFINE_OWNED(live_code, live_code_free)

/*
 * A process that copies its code, as onto huge pages, copies the breakpoints too, and the kernel
 * would kill it at the first. This writes the file's bytes back over them. Each element of
 * `sites` starts with an ELF address.
 */
void live_code_repair(const struct member *member, const struct mapping *copy, GArray *sites);

/* Whether the process has the file's instruction at this ELF address, or lacks the file. */
bool live_code_matches(struct live_code *code, uint64_t address);
