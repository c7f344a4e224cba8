/* What every foreign format is. formats.def lists them. */
#pragma once

#include "flow/flow.h"

/* What the user asked to export. */
struct export_job {
	const struct profile *profile;
	const char *module_glob; /* These two are NULL unless they were given. */
	const char *binary_path;
	struct flow *flow;    /* Of the chosen module, for a format that needs_binary; else NULL. */
	const void *settings; /* The format's own struct, as its flags filled it in. */
};

/* The type of the member that a flag fills in. */
enum flag_type {
	FLAG_SWITCH = G_OPTION_ARG_NONE,	 /* gboolean */
	FLAG_NUMBER = G_OPTION_ARG_INT,		 /* int */
	FLAG_TEXT = G_OPTION_ARG_FILENAME,	 /* char * */
	FLAG_LIST = G_OPTION_ARG_FILENAME_ARRAY, /* char **, for a flag that may be repeated */
};

/* A flag that only some formats take. Its member stays zero unless the flag is given. */
struct format_flag {
	const char *name;
	enum flag_type type;
	size_t offset; /* Of the member in the format's settings. */
	const char *help, *value_name;
};

struct format {
	const char *name;
	const char *summary;
	const struct format_flag *flags; /* Ends with an empty one. May be NULL. */
	size_t settings_size;
	bool needs_binary;

	/* A format has one of these two. The first appends the bytes of a single file. */
	bool (*write)(const struct export_job *job, GString *out, GError **error);
	/* The second fills a directory, by calling export_add_file() on `files`. */
	bool (*write_files)(const struct export_job *job, GHashTable *files, GError **error);
	/* Says what to do next, unless the output was piped or compressed. May be NULL. */
	void (*explain_use)(const struct export_job *job, const char *path);
};

#define format_for_each_flag(flag, format)                                                         \
	for (const struct format_flag *(flag) = (format)->flags; (flag) && (flag)->name; (flag)++)

/* Returns the file's content, still empty. The name is copied, and must have no slash. */
GString *export_add_file(GHashTable *files, const char *name);

/* For explain_use(): prints the advice, and right after it the path as one word for a shell. */
void export_suggest(const char *advice, const char *path);

/* Ends with NULL. */
extern const struct format *const formats[];

#define FORMAT(name) extern const struct format name##_format;
#include "formats/formats.def"
#undef FORMAT

/* Runs the format, and replaces what is at `path` only if all went well. */
bool format_export(const struct format *format, const struct export_job *job, const char *path,
		   GError **error);
