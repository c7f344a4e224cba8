#include "cli/diff_sides.h"

#include "base/log.h"
#include "service/s3/location.h"

#define RANGE_MARK ".."
#define SHOWN_ID_DIGITS 16

struct chooser {
	const input_options *options;
	char *bucket; /* The URL that stands in for the store, or NULL. */
};

/* The chosen windows of one build. */
struct build {
	const char *id, *unit;
	struct period ran;
};

static bool names_store(const struct chooser *chooser)
{
	const struct stored_options *stored = &chooser->options->stored;

	return chooser->bucket || stored_options_select(stored) || stored->store || stored->config;
}

static bool is_path(const struct chooser *chooser, const char *operand)
{
	return !names_store(chooser) || is_s3_url(operand) || access(operand, F_OK) == 0 ||
	       g_str_has_suffix(operand, WINDOW_SUFFIX);
}

static bool parse_end(const char *text, GDateTime *now, bool is_last, int64_t *time, GError **error)
{
	struct period period;

	if (!text[strspn(text, " ")])
		return true;
	if (!parse_date(text, now, &period, error))
		return false;
	*time = is_last ? MAX(period.end, 1) : period.start;
	return true;
}

/*
 * Narrows `stored` to the build or period that the operand names. `stored` may keep a pointer to
 * the operand.
 */
static bool parse_side(char *operand, struct stored_options *stored, GError **error)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_local();
	g_autofree char *id = g_ascii_strdown(g_strstrip(operand), -1);
	const char *mark = strstr(operand, RANGE_MARK);
	g_autofree char *from = mark ? g_strndup(operand, mark - operand) : NULL;
	g_autoptr(GError) cause = NULL;
	struct period period = {0};

	if (mark)
		return parse_end(from, now, false, &stored->within.start, error) &&
		       parse_end(mark + strlen(RANGE_MARK), now, true, &stored->within.end, error);
	if (parse_date(operand, now, &period, &cause) && period.start < period.end) {
		stored->within = period;
		return true;
	}
	if (!is_build_id(id))
		return cause ? fail_usage(error, "a side is a file, a build id or a period, and %s",
					  cause->message)
			     : fail_usage(error,
					  "'%s' is a moment; write a period, as in '%s..now'",
					  operand, operand);
	if (stored->build_id)
		return fail_usage(error, "%s names a build, and so does --build-id; leave that out",
				  operand);
	stored->build_id = operand;
	return true;
}

static GArray *list_builds(const struct stored *stored)
{
	GArray *builds = array_new(struct build);

	for (unsigned i = 0; i < stored->windows->len;) {
		const struct window_file *window = stored->windows->pdata[i];
		struct build build = {window->build_id, window->unit, {window->start, window->end}};

		for (unsigned end = windows_series_end(stored->windows, i); i < end; i++) {
			window = stored->windows->pdata[i];
			build.ran.start = MIN(build.ran.start, window->start);
			build.ran.end = MAX(build.ran.end, window->end);
		}
		g_array_append_val(builds, build);
	}
	return builds;
}

/*
 * Tells the user which windows were chosen. A file is used whole or not at all, so the period may
 * differ from the one asked for.
 */
static bool tell_choice(const struct stored *stored, const char *side, const char *operand,
			bool is_one_build, GError **error)
{
	g_autoptr(GArray) builds = list_builds(stored);
	g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
	struct period ran = {INT64_MAX, 0};
	const char *id = NULL;

	array_for_each(const struct build, build, builds) {
		g_hash_table_add(ids, (void *)(id = build->id));
		ran = (struct period){MIN(ran.start, build->ran.start),
				      MAX(ran.end, build->ran.end)};
	}

	unsigned count = g_hash_table_size(ids);
	if (!id)
		return fail(error, "%s has no window for '%s'; 'bpfprof list' shows what it holds",
			    stored->place, operand);
	if (is_one_build && count > 1)
		return fail_usage(error, "the ids of %u builds start with %s; give more digits",
				  count, operand);

	g_autofree char *what = count > 1 ? g_strdup_printf("%u builds", count)
					  : g_strdup_printf("build %.*s", SHOWN_ID_DIGITS, id);
	log_info("%s: %s, from %s until %s", side, what, format_date(ran.start).text,
		 format_date(ran.end).text);
	return true;
}

static struct profile *read_stored_side(const struct chooser *chooser, const char *side,
					char *operand, GError **error)
{
	input_options options = *chooser->options;

	if (!parse_side(operand, &options.stored, error))
		return NULL;

	owned(stored) stored = stored_open(&options.stored, chooser->bucket, error);
	if (!stored ||
	    !tell_choice(stored, side, operand, options.stored.build_id == operand, error))
		return NULL;
	return inputs_read((char *[]){chooser->bucket, NULL}, &options, error);
}

static bool read_pair(const struct chooser *chooser, char **operands, struct profile *sides[2],
		      GError **error)
{
	bool uses_store = !is_path(chooser, operands[0]) || !is_path(chooser, operands[1]);
	/*
	 * If one side comes from the store, the flags that choose windows apply to that side only.
	 */
	input_options for_files = {.keep_going = chooser->options->keep_going};

	for (int side = 0; side < 2; side++) {
		sides[side] =
			is_path(chooser, operands[side])
				? inputs_read((char *[]){operands[side], NULL},
					      uses_store ? &for_files : chooser->options, error)
				: read_stored_side(chooser, side ? "after" : "before",
						   operands[side], error);
		if (!sides[side]) {
			g_clear_pointer(&sides[0], profile_free);
			return false;
		}
	}
	return true;
}

static int compare_last_runs(const void *a, const void *b)
{
	return compare_numbers(((const struct build *)b)->ran.end,
			       ((const struct build *)a)->ran.end);
}

static bool read_latest_builds(const struct chooser *chooser, struct profile *sides[2],
			       GError **error)
{
	owned(stored) stored = stored_open(&chooser->options->stored, chooser->bucket, error);
	g_autoptr(GArray) builds = stored ? list_builds(stored) : NULL;

	if (!builds)
		return false;
	if (builds->len < 2)
		return fail(error,
			    "%s has %s build of that; name two periods, as in 'yesterday today'",
			    stored->place, builds->len ? "only one" : "no");

	const struct build *latest = (void *)builds->data;
	if (strcmp(latest->unit, latest[builds->len - 1].unit) != 0)
		return fail_usage(error, "%s has windows of several units; choose one with --unit",
				  stored->place);
	g_array_sort(builds, compare_last_runs);

	/*
	 * Both builds may still be running, so the newer one is taken to be the one that started
	 * later.
	 */
	bool is_swapped = latest[0].ran.start < latest[1].ran.start;
	g_autofree char *before = g_strdup(latest[!is_swapped].id);
	g_autofree char *after = g_strdup(latest[is_swapped].id);
	return read_pair(chooser, (char *[]){before, after}, sides, error);
}

bool diff_sides_read(char **operands, const input_options *options, struct profile *sides[2],
		     GError **error)
{
	unsigned count = g_strv_length(operands);
	struct chooser chooser = {options, count % 2 && is_s3_url(*operands) ? *operands : NULL};

	operands += chooser.bucket != NULL;
	count -= chooser.bucket != NULL;
	if (count == 2)
		return read_pair(&chooser, operands, sides, error);
	if (count == 0 && names_store(&chooser))
		return read_latest_builds(&chooser, sides, error);
	return fail_usage(
		error,
		"too %s arguments; give BEFORE and AFTER, or --unit alone for its last two "
		"builds",
		count < 2 ? "few" : "many");
}
