/* Running the installed llvm-bolt, with a private folder for its files. */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"

#define BOLT_PATH_HELP "The llvm-bolt to run (default: the one on PATH)"
#define BOLT_PATH_OPTION(variable)                                                                 \
	{                                                                                          \
		"bolt", 0, 0, G_OPTION_ARG_FILENAME, variable, BOLT_PATH_HELP, "PATH"              \
	}

struct bolt_tool;

/* Without a path, finds llvm-bolt or else the newest llvm-bolt-N. */
struct bolt_tool *bolt_tool_new(const char *path, GError **error);
/* Also removes the folder. */
void bolt_tool_free(struct bolt_tool *tool);
DEFINE_OWNED(bolt_tool, bolt_tool_free)

const char *bolt_tool_path(const struct bolt_tool *tool);
const char *bolt_tool_folder(const struct bolt_tool *tool);

/* LLVM's major version. One that does not say is taken for the newest. */
int bolt_tool_version(struct bolt_tool *tool);

/* The path of a file in the folder. Both results belong to the tool. */
const char *bolt_tool_file(struct bolt_tool *tool, const char *name);
const char *bolt_tool_store(struct bolt_tool *tool, const char *name, const GString *content,
			    GError **error);

/* Runs it on `binary`; the flags end with NULL. Returns all that it printed, if it succeeded. */
char *bolt_tool_run(struct bolt_tool *tool, const char *binary, const char *const *flags,
		    GError **error);

/* The same, but returns the text of the file that it was told to write. */
char *bolt_tool_convert(struct bolt_tool *tool, const char *binary, const char *const *flags,
			const char *written, GError **error);
