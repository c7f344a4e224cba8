/* Having BOLT rewrite a binary, with the flags that suit its profile. */
#pragma once

#include "flow/flow.h"
#include "formats/bolt/file_image.h"
#include "formats/bolt/tool.h"

struct rewrite_job {
	struct flow *flow;
	/* The profiled file or, if BOLT made that, the one that it was made from. */
	struct binary *original;
	struct binary *input;	/* The file to rewrite: the original, or a later build. */
	char *const *own_flags; /* The user's flags, ending with NULL. They override ours. */
};

struct rewriting {
	struct file_image *image; /* The new ELF file. */
	GString *summary;	  /* Lines for the user. */
};

/* For a file that BOLT made. Without `path`, BOLT's note of its command line gives one. */
struct binary *bolt_open_original(struct binary *rewritten, const char *path, GError **error);

/* Whether the files have what the job needs. This is quick. */
bool bolt_check_job(const struct rewrite_job *job, GError **error);

struct rewriting *bolt_rewrite(struct bolt_tool *tool, const struct rewrite_job *job,
			       GError **error);
void rewriting_free(struct rewriting *rewriting);
DEFINE_OWNED(rewriting, rewriting_free)
