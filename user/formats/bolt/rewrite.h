/* Having BOLT rewrite a binary, with the flags that suit its profile. */
#pragma once

#include "flow/flow.h"
#include "formats/bolt/tool.h"

struct rewriting {
	char *image; /* The new ELF file. */
	size_t size;
	char *estimate; /* What BOLT expects of it, as lines for the user. */
};

/*
 * The file to rewrite: the profiled one or, if BOLT made that, the one that it was made from.
 * `path` names the latter; without it, BOLT's note of its command line does.
 */
struct binary *bolt_open_original(const struct flow *flow, const char *path, GError **error);

/* `own_flags`, which end with NULL, are added to the chosen ones and override them. */
struct rewriting *bolt_rewrite(struct bolt_tool *tool, struct flow *flow, struct binary *original,
			       char *const *own_flags, GError **error);
void rewriting_free(struct rewriting *rewriting);
DEFINE_OWNED(rewriting, rewriting_free)
