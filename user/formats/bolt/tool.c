#include "formats/bolt/tool.h"

#include <glib/gstdio.h>
#include <string.h>
#include <sys/wait.h>

#include "base/log.h"

#define OLDEST_VERSION 16
#define NEWEST_VERSION 40
#define VERSION_PREFIX "LLVM version "

struct bolt_tool {
	char *program;
	char *folder;
	GPtrArray *files;
	int version; /* 0 until it is asked. */
};

/* Takes llvm-bolt, or else the newest llvm-bolt-N, as distributions install those side by side. */
static char *find_program(void)
{
	for (int version = NEWEST_VERSION; version >= OLDEST_VERSION; version--) {
		g_autofree char *name = g_strdup_printf("llvm-bolt-%d", version);
		char *path = g_find_program_in_path(name);

		if (path)
			return path;
	}
	return NULL;
}

struct bolt_tool *bolt_tool_new(const char *path, GError **error)
{
	g_autoptr(GError) cause = NULL;
	g_autofree char *program = g_find_program_in_path(path ?: "llvm-bolt");

	if (!program && path)
		return fail_null(error, "%s is no program; give --bolt the path of llvm-bolt",
				 path);
	if (!program && !(program = find_program()))
		return fail_null(error, "llvm-bolt is not on PATH; install it (on Debian, the "
					"package bolt-22), or name it with --bolt");

	char *folder = g_dir_make_tmp("bpfprof-XXXXXX", &cause);
	if (!folder)
		return fail_null(error, "%s; set TMPDIR to a writable folder", cause->message);

	struct bolt_tool *tool = g_new(struct bolt_tool, 1);
	*tool = (struct bolt_tool){g_steal_pointer(&program), folder,
				   g_ptr_array_new_with_free_func(g_free), 0};
	return tool;
}

void bolt_tool_free(struct bolt_tool *tool)
{
	g_autoptr(GDir) folder = g_dir_open(tool->folder, 0, NULL);

	for (const char *name; folder && (name = g_dir_read_name(folder));)
		g_unlink(bolt_tool_file(tool, name));
	g_rmdir(tool->folder);
	g_ptr_array_unref(tool->files);
	g_free(tool->folder);
	g_free(tool->program);
	g_free(tool);
}

const char *bolt_tool_path(const struct bolt_tool *tool)
{
	return tool->program;
}

const char *bolt_tool_folder(const struct bolt_tool *tool)
{
	return tool->folder;
}

int bolt_tool_version(struct bolt_tool *tool)
{
	char *argv[] = {tool->program, "--version", NULL};
	g_autofree char *out = NULL;
	const char *found = NULL;

	if (tool->version)
		return tool->version;
	if (g_spawn_sync(NULL, argv, NULL, G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &out, NULL, NULL,
			 NULL))
		found = strstr(out, VERSION_PREFIX);
	if (found)
		tool->version = g_ascii_strtoll(found + strlen(VERSION_PREFIX), NULL, 10);
	return tool->version = tool->version ?: NEWEST_VERSION;
}

const char *bolt_tool_file(struct bolt_tool *tool, const char *name)
{
	char *path = g_build_filename(tool->folder, name, NULL);

	g_ptr_array_add(tool->files, path);
	return path;
}

const char *bolt_tool_store(struct bolt_tool *tool, const char *name, const GString *content,
			    GError **error)
{
	g_autoptr(GError) cause = NULL;
	const char *path = bolt_tool_file(tool, name);

	/*
	 * GLib 2.74 does not truncate the file, so the end of a longer earlier output would remain.
	 */
	g_unlink(path);
	if (!g_file_set_contents_full(path, content->str, content->len, G_FILE_SET_CONTENTS_NONE,
				      0600, &cause))
		return fail_null(error, "%s; set TMPDIR to a folder with room", cause->message);
	return path;
}

/*
 * Finds the message that BOLT died of. BOLT also prints ERROR for a function that it merely skips,
 * so the last one counts, apart from a stack dump or a guess at a mistyped flag. After a crash, no
 * ERROR is the cause.
 */
static char *find_fatal_line(const char *messages, bool has_crashed)
{
	g_auto(GStrv) lines = g_strsplit(messages, "\n", -1);
	g_autoptr(GRegex) fatal =
		g_regex_new(has_crashed ? "^LLVM ERROR|Assertion|UNREACHABLE|^terminate called"
					: "(ERROR|^error)(?!.*(Skipping|Ignoring)\\.?$)|"
					  "^\\S*(llvm-bolt|perf2bolt)\\S*: (?!Did you mean)",
			    G_REGEX_RAW, 0, NULL);
	const char *last = NULL, *other = NULL;

	for (char **line = lines; *line; line++) {
		if (g_regex_match(fatal, *line, 0, NULL))
			last = *line;
		else if (!has_crashed && g_ascii_isgraph(**line) &&
			 !g_str_has_prefix(*line, "BOLT-"))
			other = *line;
	}
	return g_strdup(last ?: other);
}

static char *describe_death(const char *messages, int status)
{
	char *line = find_fatal_line(messages, WIFSIGNALED(status));

	if (line)
		return line;
	if (!WIFSIGNALED(status))
		return g_strdup_printf("it exited with status %d", WEXITSTATUS(status));
	return g_strdup_printf("it died of signal %d (%s)%s", WTERMSIG(status),
			       g_strsignal(WTERMSIG(status)),
			       WTERMSIG(status) == SIGKILL ? ", as when memory runs out" : "");
}

char *bolt_tool_run(struct bolt_tool *tool, const char *binary, const char *const *flags,
		    GError **error)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_autofree char *out = NULL, *messages = NULL;
	/* An absolute path cannot be taken for a flag, or for a file of flags. */
	g_autofree char *absolute = g_canonicalize_filename(binary, NULL);
	g_autoptr(GError) cause = NULL;
	int status;

	g_strv_builder_add_many(builder, tool->program, absolute, NULL);
	g_strv_builder_addv(builder, (const char **)flags);

	g_auto(GStrv) argv = g_strv_builder_end(builder);
	g_autofree char *command = g_strjoinv(" ", argv);
	log_debug("running %s", command);
	log_status("running %s", tool->program);

	bool ran = g_spawn_sync(NULL, argv, NULL, G_SPAWN_DEFAULT, NULL, NULL, &out, &messages,
				&status, &cause);
	log_status_clear();
	if (!ran)
		return fail_null(error, "%s; name another llvm-bolt with --bolt", cause->message);

	g_autofree char *printed = g_strconcat(out, messages, NULL);
	g_auto(GStrv) lines = g_strsplit(printed, "\n", -1);
	for (char **line = lines; *line; line++)
		log_debug("%s", *line);
	if (g_spawn_check_wait_status(status, NULL))
		return g_steal_pointer(&printed);

	g_autofree char *complaint = describe_death(messages, status);
	return fail_null(error, "%s failed: %s; set BPFPROF_DEBUG=1 to see all that it printed",
			 tool->program, complaint);
}

char *bolt_tool_convert(struct bolt_tool *tool, const char *binary, const char *const *flags,
			const char *written, GError **error)
{
	g_unlink(written);

	g_autofree char *printed = bolt_tool_run(tool, binary, flags, error);
	char *text = NULL;

	if (printed && !g_file_get_contents(written, &text, NULL, NULL))
		fail(error, "%s wrote no profile; name another llvm-bolt with --bolt",
		     tool->program);
	return text;
}
