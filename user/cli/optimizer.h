/* What `optimize` does for one module, whether it writes a file or a folder of them. */
#pragma once

#include "cli/binary_list.h"
#include "estimate/estimator.h"
#include "formats/bolt/rewrite.h"

struct optimizer {
	struct bolt_tool *tool;
	const struct profile *profile;
	const struct estimator *estimator;
	char *const *bolt_flags;
	/* What --binary, --original and --for name. Without --for, the last is NULL. */
	struct binary_list *profiled, *originals, *successors;
};

/* The files that the user named for a module. Any that is NULL is searched for. */
struct chosen_files {
	const char *profiled, *original, *successor;
};

/* A module whose files are open, and fit for BOLT. */
struct candidate {
	struct rewrite_job job;
	/* Each is NULL unless it is another file than the profiled one. */
	struct binary *original, *successor;
};

struct candidate *candidate_open(const struct optimizer *optimizer, const struct module *module,
				 struct chosen_files chosen, GError **error);
void candidate_free(struct candidate *candidate);
DEFINE_OWNED(candidate, candidate_free)

/* Writes the optimized file, and prints what became of it. */
bool candidate_optimize(const struct optimizer *optimizer, const struct candidate *candidate,
			const char *path, GError **error);
