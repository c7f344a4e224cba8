#include "formats/format.h"

#include <string.h>

#include "base/descriptors.h"
#include "base/log.h"
#include "base/output.h"
#include "base/text.h"

const struct format *const formats[] = {
#define FORMAT(name) &name##_format,
#include "formats/formats.def"
#undef FORMAT
	NULL,
};

static void free_content(void *content)
{
	g_string_free(content, TRUE);
}

GString *export_add_file(GHashTable *files, const char *name)
{
	GString *content = g_string_new(NULL);

	g_assert(!strchr(name, '/'));
	g_hash_table_insert(files, g_strdup(name), content);
	return content;
}

void export_suggest(const char *advice, const char *path)
{
	g_autofree char *quoted = text_shell_word(path);

	log_info("%s%s", advice, quoted);
}

/* Whether a terminal would act on it. The last two ranges change the direction of writing. */
static bool is_command(gunichar character)
{
	return (g_unichar_iscntrl(character) && character != '\n' && character != '\t') ||
	       (character >= 0x202a && character <= 0x202e) ||
	       (character >= 0x2066 && character <= 0x2069);
}

/*
 * Names come from the target, and anyone may show an export on a terminal. All other bytes stay as
 * they are, or optimizers would not find the names. JSON and YAML know this form of escape.
 */
static void spell_out_commands(GString *text)
{
	g_autoptr(GString) safe = g_string_new(NULL);
	const char *end = text->str + text->len, *copied = text->str;

	for (const char *at = text->str; at < end;) {
		if (g_ascii_isprint(*at)) {
			at++;
			continue;
		}

		gunichar character = g_utf8_get_char_validated(at, end - at);
		bool is_valid = g_unichar_validate(character);
		const char *next = is_valid ? g_utf8_next_char(at) : at + 1;

		character = is_valid ? character : (uint8_t)*at;
		if (is_command(character)) {
			g_string_append_len(safe, copied, at - copied);
			g_string_append_printf(safe, "\\u%04x", character);
			copied = next;
		}
		at = next;
	}
	g_string_erase(text, 0, copied - text->str);
	g_string_prepend_len(text, safe->str, safe->len);
}

/* A zero byte marks a binary format: each one's header has one, and no name does. */
static bool make_harmless(GString *content, const struct output *output, GError **error)
{
	if (!memchr(content->str, 0, content->len))
		spell_out_commands(content);
	else if (output_is_terminal(output))
		return fail_usage(error, "this format is not text; give -o a file, or pipe it");
	return true;
}

static bool require_fit(const struct export_job *job, GError **error)
{
	return !job->flow || flow_require_fit(job->flow, error);
}

static bool export_file(const struct format *format, const struct export_job *job, const char *path,
			GError **error)
{
	owned(output) output = output_open(path, OUTPUT_EXPORT, error);
	g_autoptr(GString) content = g_string_new(NULL);

	return output && format->write(job, content, error) && require_fit(job, error) &&
	       make_harmless(content, output, error) &&
	       output_commit(output, content->str, content->len, error);
}

/* The files belong together, so none replaces an old one until all are on the disk. */
static bool commit_files(GHashTable *files, const char *directory, GError **error)
{
	g_autoptr(GPtrArray) outputs = g_ptr_array_new_with_free_func((GDestroyNotify)output_free);
	GHashTableIter iterator;
	void *name, *value;

	raise_descriptor_limit();
	g_hash_table_iter_init(&iterator, files);
	while (g_hash_table_iter_next(&iterator, &name, &value)) {
		g_autofree char *file = g_build_filename(directory, name, NULL);
		owned(output) output = output_open(file, OUTPUT_EXPORT, error);
		GString *content = value;

		if (g_str_has_suffix(name, ".txt"))
			spell_out_commands(content);
		if (!output || !output_stage(output, content->str, content->len, error))
			return false;
		g_ptr_array_add(outputs, g_steal_pointer(&output));
	}
	pointers_for_each(struct output, output, outputs) {
		if (!output_publish(output, error))
			return false;
	}
	return true;
}

static bool is_plain_path(const char *path)
{
	return strcmp(path, "-") != 0 && strcmp(path, "/dev/stdout") != 0 &&
	       !g_str_has_suffix(path, ".zst");
}

static bool export_directory(const struct format *format, const struct export_job *job,
			     const char *path, GError **error)
{
	g_autoptr(GHashTable) files =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_content);

	if (!is_plain_path(path))
		return fail_usage(error, "the format %s fills a directory; give -o the name of one",
				  format->name);
	if (!format->write_files(job, files, error) || !require_fit(job, error))
		return false;
	if (g_mkdir_with_parents(path, 0777) != 0)
		return fail(error, "cannot make the directory %s: %m; choose another output path",
			    path);
	return commit_files(files, path, error);
}

bool format_export(const struct format *format, const struct export_job *job, const char *path,
		   GError **error)
{
	if (!(format->write ? export_file : export_directory)(format, job, path, error))
		return false;
	if (job->flow)
		flow_warn_if_too_short(job->flow);
	if (format->explain_use && is_plain_path(path))
		format->explain_use(job, path);
	return true;
}
