/* The binaries, debug info and sources behind a profile. Each is opened when first needed. */
#pragma once

#include "binary/dwarf/debug_info.h"
#include "flow/flow.h"

struct annotator;

struct module_code {
	struct binary *binary;
	struct debug_info *debug_info; /* May be NULL. */
	GError *fault;		       /* Why one of the two is NULL. */
	struct flow *flow;	       /* Use annotator_flow(). Once there, it owns the binary. */
};

/* `binary_paths` (or NULL) say where files are now. Fails if one is of no module of the profile. */
struct annotator *annotator_new(const struct profile *profile, char *const *binary_paths,
				GError **error);
void annotator_free(struct annotator *annotator);

/* Only the file, which is quick. To be freed. */
struct binary *annotator_open_binary(const struct annotator *annotator, const struct module *module,
				     GError **error);

const struct module_code *annotator_code(struct annotator *annotator, const struct module *module);

/* NULL if the module's code has no binary. The estimator must be the same each time. */
struct flow *annotator_flow(struct annotator *annotator, const struct estimator *estimator,
			    const struct module *module);

/* The text of the frame's line, or NULL. */
const char *annotator_source(struct annotator *annotator, const struct source_frame *frame);
