/* The binaries, debug info and sources behind a profile. Each is opened when first needed. */
#pragma once

#include "binary/dwarf/debug_info.h"
#include "flow/flow.h"

struct annotator;

struct module_code {
	struct binary *binary;
	struct debug_info *debug_info; /* May be NULL. */
	GError *fault;		       /* Says why the binary or its debug info is missing. */
	/* Made by annotator_flow(), and from then on it owns the binary. */
	struct flow *flow;
};

/*
 * `binary_paths` may be NULL, or say where the profiled files are now. Fails if one of them is no
 * module of the profile.
 */
struct annotator *annotator_new(const struct profile *profile, char *const *binary_paths,
				GError **error);
void annotator_free(struct annotator *annotator);

/* Opens the file without its debug info, which is quick. The caller frees it. */
struct binary *annotator_open_binary(const struct annotator *annotator, const struct module *module,
				     GError **error);

const struct module_code *annotator_code(struct annotator *annotator, const struct module *module);

/* NULL if the module's code has no binary. The estimator must be the same each time. */
struct flow *annotator_flow(struct annotator *annotator, const struct estimator *estimator,
			    const struct module *module);

/* The text of the frame's line, or NULL. */
const char *annotator_source(struct annotator *annotator, const struct source_frame *frame);
