/* What a capture with --contexts or --heap adds: unwinding in BPF, and the stacks that it sends. */
#pragma once

#include "collect/state.h"

struct unwinder *unwinder_new(struct capture *capture, GError **error);
void unwinder_free(struct unwinder *unwinder);
DEFINE_OWNED(unwinder, unwinder_free)

/* Before loading another BPF object. */
void unwinder_lend_maps(const struct unwinder *unwinder, struct bpf_object *object);

/* Makes the process's latest mappings unwindable and, with --heap, probes its allocators. */
void unwinder_see_mappings(struct unwinder *unwinder, struct member *member);

/* Once it has exited or is no longer followed. */
void unwinder_forget(struct unwinder *unwinder, struct member *member);

/* Moves what the buffer holds to the open windows. */
void unwinder_drain(struct unwinder *unwinder);

/* After a drain: completes the open window. */
void unwinder_take(struct recording *recording);

/* For a closed window: notes which of its functions the globs of --root choose. */
void unwinder_mark_roots(struct profile *profile, GStrv globs);
