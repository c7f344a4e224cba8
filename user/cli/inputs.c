#include "cli/inputs.h"

#include <fts.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "cli/kept_binaries.h"
#include "profile/file.h"
#include "profile/merge.h"
#include "profile/read_ahead.h"
#include "service/s3/location.h"
#include "service/store.h"

#define PROFILE_SUFFIX ".bpfprof"
#define SMALLEST_WEIGHT 1e-6
#define LARGEST_WEIGHT 1e6

struct reader {
	const input_options *options;
	double weight; /* Of the input being read. */
	struct profile *sum;
	struct read_ahead ahead;
	size_t skipped, objects_left;
};

void input_options_done(input_options *options)
{
	g_strfreev(options->weighted);
	stored_options_done(&options->stored);
}

static void add_option(GStrvBuilder *words, const char *flag, const char *value)
{
	if (value)
		g_strv_builder_add_many(words, flag, value, NULL);
}

GStrv inputs_as_words(char *const *paths, const input_options *options)
{
	g_autoptr(GStrvBuilder) words = g_strv_builder_new();
	g_autofree char *sample = options->sample ? g_strdup_printf("%d", options->sample) : NULL;

	for (; *paths; paths++) {
		bool looks_like_flag = **paths == '-' && (*paths)[1];
		g_autofree char *path = g_strconcat(looks_like_flag ? "./" : "", *paths, NULL);

		g_strv_builder_add(words, path);
	}
	for (char **weighted = options->weighted; weighted && *weighted; weighted++)
		add_option(words, "--weighted", *weighted);
	if (options->keep_going)
		g_strv_builder_add(words, "--keep-going");
	add_option(words, "--sample", sample);
	add_option(words, "--unit", options->stored.unit);
	add_option(words, "--build-id", options->stored.build_id);
	add_option(words, "--since", options->stored.since);
	add_option(words, "--until", options->stored.until);
	add_option(words, "--store", options->stored.store);
	add_option(words, "--config", options->stored.config);
	return g_strv_builder_end(words);
}

/* Takes over `cause`. With --keep-going it becomes a warning, and otherwise the error. */
static bool skip_or_fail(struct reader *reader, GError *cause, GError **error)
{
	if (!reader->options->keep_going) {
		g_propagate_error(error, cause);
		return false;
	}
	log_warning("%s; skipped", cause->message);
	g_error_free(cause);
	reader->skipped++;
	return true;
}

/* Takes over `profile`, whose weight has been applied already. */
static bool add_profile(struct reader *reader, struct profile *profile, GError **error)
{
	owned(profile) part = profile;

	if (reader->sum)
		return profile_merge(reader->sum, part, error);
	reader->sum = g_steal_pointer(&part);
	return true;
}

static bool add_next_file(struct reader *reader, GError **error)
{
	GError *cause = NULL;
	struct profile *profile = read_ahead_take(&reader->ahead, &cause);

	return profile ? add_profile(reader, profile, error) : skip_or_fail(reader, cause, error);
}

static bool read_file(struct reader *reader, const char *path, GError **error)
{
	read_ahead_add(&reader->ahead, path, reader->weight);
	return !read_ahead_is_full(&reader->ahead) || add_next_file(reader, error);
}

static bool finish_reading(struct reader *reader, GError **error)
{
	while (reader->ahead.jobs.length > 0) {
		if (!add_next_file(reader, error))
			return false;
	}
	return true;
}

/* Only regular files are read from a folder, because a pipe or a device could block for ever. */
static bool is_profile_in_folder(const struct reader *reader, const char *path)
{
	const char *output = reader->options->output;
	struct stat file, other;

	if (!g_str_has_suffix(path, PROFILE_SUFFIX))
		return false;
	if (stat(path, &file) != 0)
		return true; /* Reading it will say what is wrong. */
	return S_ISREG(file.st_mode) &&
	       !(output && stat(output, &other) == 0 && file.st_dev == other.st_dev &&
		 file.st_ino == other.st_ino);
}

static bool read_entry(struct reader *reader, const FTSENT *entry, GError **error)
{
	GError *cause = NULL;

	if (entry->fts_info != FTS_DNR && entry->fts_info != FTS_ERR)
		return !is_profile_in_folder(reader, entry->fts_path) ||
		       read_file(reader, entry->fts_path, error);
	fail(&cause, "cannot open %s: %s", entry->fts_path, g_strerror(entry->fts_errno));
	return skip_or_fail(reader, cause, error);
}

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Links to other folders are not followed, so that no profile counts twice. */
static bool read_folder(struct reader *reader, const char *path, GError **error)
{
	char *roots[] = {(char *)path, NULL};
	FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, compare_entries);
	bool ok = true;

	if (!walk)
		return fail(error, "cannot open %s: %m", path);
	for (const FTSENT *entry; ok && (entry = fts_read(walk));)
		ok = read_entry(reader, entry, error);
	fts_close(walk);
	return ok;
}

static bool read_stored(struct reader *reader, GError **error)
{
	const input_options *options = reader->options;
	owned(stored) stored = stored_open(&options->stored, NULL, error);

	if (!stored)
		return false;
	if (stored->windows->len == 0)
		return fail(error, "%s has no such window; 'bpfprof list' shows what it holds",
			    stored->place);
	if (options->prefers_one_build && windows_keep_current_build(stored->windows))
		log_info("taking the current build, %s; --build-id chooses another",
			 ((struct window_file *)stored->windows->pdata[0])->build_id);
	pointers_for_each(const struct window_file, window, stored->windows) {
		/* The daemon may have dropped the window since it was listed. */
		if (access(window->path, F_OK) == 0 && !read_file(reader, window->path, error))
			return false;
	}
	/*
	 * The files must be read while the lock is held, or the daemon could merge and remove them.
	 */
	return finish_reading(reader, error);
}

static bool receive_object(void *data, const char *url, GBytes *content, GError *cause,
			   GError **error)
{
	struct reader *reader = data;
	struct profile *profile = content ? profile_unpack(content, url, &cause) : NULL;

	log_status("%s profiles to go", format_count(--reader->objects_left).text);
	if (profile) {
		profile_weigh(profile, reader->weight);
		return add_profile(reader, profile, error);
	}
	/*
	 * A profile from a later release is not damaged, and the bucket probably has many more, so
	 * --keep-going does not skip it.
	 */
	if (profile_is_too_new(cause)) {
		g_propagate_error(error, cause);
		return false;
	}
	return skip_or_fail(reader, cause, error);
}

/* All builds are taken, since in a fleet the one that ran last may be a lone canary. */
static bool read_bucket(struct reader *reader, const char *url, GError **error)
{
	owned(stored) stored = stored_open(&reader->options->stored, url, error);
	g_autoptr(GPtrArray) keys = stored ? stored_sample(stored, reader->options->sample) : NULL;

	if (!keys)
		return false;
	if (keys->len == 0)
		return fail(error,
			    "%s has no such profile; 'bpfprof list' shows what a bucket holds",
			    url);
	reader->objects_left = keys->len;

	bool ok = s3_fetch(stored->bucket->s3, keys, receive_object, reader, error);
	log_status_clear();
	return ok;
}

static bool read_input(struct reader *reader, const char *path, GError **error)
{
	if (is_s3_url(path))
		return read_bucket(reader, path, error);
	if (stored_options_select(&reader->options->stored))
		return fail_usage(
			error,
			"--unit, --build-id, --since and --until choose from the store, not from "
			"%s; leave that out, or name a store with --store",
			path);
	return g_file_test(path, G_FILE_TEST_IS_DIR) ? read_folder(reader, path, error)
						     : read_file(reader, path, error);
}

static bool read_weighted(struct reader *reader, const char *argument, GError **error)
{
	char *end;

	reader->weight = g_ascii_strtod(argument, &end);
	end += strspn(end, " ");
	if (*end != ',' || !(reader->weight >= SMALLEST_WEIGHT && reader->weight <= LARGEST_WEIGHT))
		return fail_usage(error,
				  "'%s' is not a weight from 0.000001 to 1000000, a comma and a "
				  "path; write it like --weighted 2.5,app.bpfprof",
				  argument);
	return read_input(reader, end + 1, error);
}

static bool names_bucket(char *const *paths, char *const *weighted)
{
	while (*paths && !is_s3_url(*paths))
		paths++;
	while (weighted && *weighted && !strcasestr(*weighted, S3_SCHEME))
		weighted++;
	return *paths || (weighted && *weighted);
}

static bool read_all(struct reader *reader, char *const *paths, GError **error)
{
	char *const *weighted = reader->options->weighted;
	const struct stored_options *stored = &reader->options->stored;

	if (reader->options->sample < 0 ||
	    (reader->options->sample && !names_bucket(paths, weighted)))
		return fail_usage(error,
				  "--sample takes a number of profiles, and needs an s3:// input");
	if (!*paths && !weighted) {
		if (!stored_options_select(stored) && !stored->store)
			return fail_usage(error,
					  "no profile is named; give a %s file, a folder of them, "
					  "or --unit for the daemon's",
					  PROFILE_SUFFIX);
		if (!read_stored(reader, error))
			return false;
	}
	for (; weighted && *weighted; weighted++) {
		if (!read_weighted(reader, *weighted, error))
			return false;
	}
	for (reader->weight = 1; *paths; paths++) {
		if (!read_input(reader, *paths, error))
			return false;
	}
	if (!finish_reading(reader, error))
		return false;
	return reader->sum ||
	       fail(error, reader->skipped ? "none of the profiles could be read"
					   : "found no *" PROFILE_SUFFIX " file there");
}

/*
 * Errors in the configuration are ignored, since the profiles may have nothing to do with the
 * store.
 */
static void find_copies_in_store(struct profile *profile, const struct stored_options *options)
{
	owned(config) config = stored_config(options, NULL);
	g_autofree char *folder = config ? g_build_filename(config->store, "binaries", NULL) : NULL;

	if (folder)
		kept_binaries_find_in(profile, folder);
}

static void warn_of_mixed_programs(const struct profile *profile)
{
	pointers_for_each(const struct module, module, profile->modules) {
		if (module->is_main && module_is_mixed(module))
			log_warning("different files have the build id of %s, %s, and their counts "
				    "are added up; --unit and --since can keep them apart",
				    module->path, module->id);
	}
}

struct profile *inputs_read(char *const *paths, const input_options *options, GError **error)
{
	struct reader reader = {.options = options ? options : &(input_options){0}, .weight = 1};

	if (!read_all(&reader, paths, error)) {
		read_ahead_done(&reader.ahead);
		profile_cleanup(&reader.sum);
		return NULL;
	}
	reader.sum->losses[LOSS_UNREADABLE_PROFILE] =
		saturating_add(reader.sum->losses[LOSS_UNREADABLE_PROFILE], reader.skipped);
	profile_canonicalize(reader.sum);
	warn_of_mixed_programs(reader.sum);
	find_copies_in_store(reader.sum, &reader.options->stored);
	kept_binaries_find(reader.sum, paths);
	return reader.sum;
}
