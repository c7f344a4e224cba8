/* What every foreign format is. formats.def lists them. */
#pragma once

#include "flow/flow.h"

/* What the user asked to export. */
struct export_job {
	const struct profile *profile;
	const char *module_glob; /* These two are NULL unless they were given. */
	const char *binary_path;
	struct flow *flow; /* Of the chosen module, for a format that needs_binary; else NULL. */
};

struct format {
	const char *name;
	const char *summary;
	/* Its own flags, which fill in variables of its own; or NULL. Formats may share them. */
	const GOptionEntry *options;
	bool needs_binary;

	/* A format has one of these two. The first appends the bytes of a single file. */
	bool (*write)(const struct export_job *job, GString *out, GError **error);
	/* The second fills a directory, by calling export_add_file() on `files`. */
	bool (*write_files)(const struct export_job *job, GHashTable *files, GError **error);
	/* Called once the output is in place. May be NULL. */
	void (*explain_use)(const struct export_job *job, const char *path);
};

/* Returns the file's content, still empty. The name is copied, and must have no slash. */
GString *export_add_file(GHashTable *files, const char *name);

/* Ends with NULL. */
extern const struct format *const formats[];

#define FORMAT(name) extern const struct format name##_format;
#include "formats/formats.def"
#undef FORMAT

/* Runs the format, and replaces what is at `path` only if all went well. */
bool format_export(const struct format *format, const struct export_job *job, const char *path,
		   GError **error);
