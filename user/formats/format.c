#include "formats/format.h"

#include <string.h>

#include "base/output.h"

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

static bool export_file(const struct format *format, const struct export_job *job, const char *path,
			GError **error)
{
	owned(output) output = output_open(path, OUTPUT_EXPORT, error);
	g_autoptr(GString) content = g_string_new(NULL);

	return output && format->write(job, content, error) &&
	       (!job->flow || flow_require_fit(job->flow, error)) &&
	       output_commit(output, content->str, content->len, error);
}

static bool export_directory(const struct format *format, const struct export_job *job,
			     const char *path, GError **error)
{
	g_autoptr(GHashTable) files =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_content);
	GHashTableIter iterator;
	void *name, *value;

	if (strcmp(path, "-") == 0 || g_str_has_suffix(path, ".zst"))
		return fail_usage(error, "the format %s fills a directory; give -o the name of one",
				  format->name);
	if (!format->write_files(job, files, error))
		return false;
	if (g_mkdir_with_parents(path, 0777) != 0)
		return fail(error, "cannot make the directory %s: %m; choose another output path",
			    path);

	g_hash_table_iter_init(&iterator, files);
	while (g_hash_table_iter_next(&iterator, &name, &value)) {
		g_autofree char *file = g_build_filename(path, name, NULL);
		owned(output) output = output_open(file, OUTPUT_EXPORT, error);
		const GString *content = value;

		if (!output || !output_commit(output, content->str, content->len, error))
			return false;
	}
	return true;
}

bool format_export(const struct format *format, const struct export_job *job, const char *path,
		   GError **error)
{
	if (!(format->write ? export_file : export_directory)(format, job, path, error))
		return false;
	if (job->flow)
		flow_warn_if_too_short(job->flow);
	if (format->explain_use)
		format->explain_use(job, path);
	return true;
}
