#include "base/compress.h"
#include "base/input.h"
#include "base/output.h"
#include "cli/command.h"
#include "formats/reader.h"

static GBytes *read_unpacked(const char *path, GError **error)
{
	g_autoptr(GBytes) file = input_read(path, FOREIGN_PROFILE_SIZE_LIMIT, error);

	if (!file || !g_str_has_suffix(path, ".zst"))
		return g_steal_pointer(&file);

	GBytes *content = decompress_bytes(g_bytes_get_data(file, NULL), g_bytes_get_size(file),
					   FOREIGN_PROFILE_SIZE_LIMIT, error);

	if (!content)
		g_prefix_error(error, "cannot read %s: ", path);
	return content;
}

static bool show_file(const char *path, GError **error)
{
	g_autoptr(GBytes) file = read_unpacked(path, error);
	g_autoptr(GString) yaml = g_string_new(NULL);
	size_t size;

	if (!file)
		return false;

	const uint8_t *data = g_bytes_get_data(file, &size);
	const struct reader *reader = reader_for(data, size) ?: reader_for_path(path);

	if (!reader)
		return fail(error,
			    "%s is in none of the formats that `bpfprof show --help` lists; "
			    "for bpfprof's own profiles, use `bpfprof report`",
			    path);
	if (!reader->show(data, size, yaml, error)) {
		g_prefix_error(error, "cannot read %s as %s: ", path, reader->name);
		return false;
	}

	owned(output) output = output_open("-", OUTPUT_EXPORT, error);

	return output && output_commit(output, yaml->str, yaml->len, error);
}

static int run_show(const struct command *command, int argc G_GNUC_UNUSED, char **argv,
		    GError **error)
{
	g_auto(GStrv) arguments = command_parse(command, NULL, argv, 1, 1, error);

	return arguments && show_file(arguments[0], error) ? EXIT_OK : EXIT_FAILED;
}

const struct command show_command = {
	.name = "show",
	.arguments = "FILE",
	.summary = "Print another tool's profile as YAML",
	.examples = "Formats:\n"
		    "  LLVM's contextual profile (ctxprof)\n"
		    "  LLVM's indexed heap profile (MemProf), versions 0 to 4\n"
		    "  V8's WebAssembly profile (profile-wasm-*)\n",
	.run = run_show,
};
