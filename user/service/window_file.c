#include "service/window_file.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#include "service/config.h"

#define LONGEST_BUILD_ID 200
#define STAMP_FORMAT "%Y%m%dT%H%M%SZ"
#define PATH_PATTERN                                                                               \
	"(?:^|/)([^/]+)/([^/]+)/(\\d{8}T\\d{6}Z)_(\\d{1,10})s_(\\d{1,18})-(\\d{1,18})"             \
	"(?:_[0-9a-f]+)?\\" WINDOW_SUFFIX "$"

enum {
	UNIT = 1,
	BUILD_ID,
	END,
	LENGTH,
	FIRST,
	LAST
};

bool is_build_id(const char *text)
{
	const char *digits = text + (g_str_has_prefix(text, "sha256-") ? strlen("sha256-") : 0);

	return *digits && !digits[strspn(digits, "0123456789abcdef")] &&
	       strlen(text) <= LONGEST_BUILD_ID;
}

static const GRegex *path_pattern(void)
{
	static GRegex *pattern;

	if (g_once_init_enter(&pattern))
		g_once_init_leave(
			&pattern,
			g_regex_new(PATH_PATTERN, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0, NULL));
	return pattern;
}

struct window_file *window_file_parse(const char *path)
{
	g_autoptr(GMatchInfo) match = NULL;

	if (!g_regex_match(path_pattern(), path, 0, &match))
		return NULL;

	g_auto(GStrv) parts = g_match_info_fetch_all(match);
	g_autoptr(GDateTime) end = g_date_time_new_from_iso8601(parts[END], NULL);
	g_autofree char *unit = g_uri_unescape_string(parts[UNIT], NULL);
	if (!end || !unit || !is_build_id(parts[BUILD_ID]))
		return NULL;

	struct window_file *window = g_new(struct window_file, 1);
	*window = (struct window_file){
		.path = g_strdup(path),
		.unit = g_steal_pointer(&unit),
		.build_id = g_strdup(parts[BUILD_ID]),
		.start = g_date_time_to_unix(end) - g_ascii_strtoll(parts[LENGTH], NULL, 10),
		.end = g_date_time_to_unix(end),
		.first = g_ascii_strtoull(parts[FIRST], NULL, 10),
		.last = g_ascii_strtoull(parts[LAST], NULL, 10),
	};
	return window;
}

void window_file_free(struct window_file *window)
{
	g_free(window->path);
	g_free(window->unit);
	g_free(window->build_id);
	g_free(window);
}

GPtrArray *windows_new(void)
{
	return g_ptr_array_new_with_free_func((GDestroyNotify)window_file_free);
}

static int compare_series(const struct window_file *a, const struct window_file *b)
{
	return strcmp(a->unit, b->unit) ?: strcmp(a->build_id, b->build_id);
}

static int compare_windows(const void *left, const void *right)
{
	const struct window_file *a = *(struct window_file *const *)left,
				 *b = *(struct window_file *const *)right;

	return compare_series(a, b)
		       ?: compare_numbers(a->first, b->first) ?: compare_numbers(b->last, a->last);
}

void windows_sort(GPtrArray *windows)
{
	g_ptr_array_sort(windows, compare_windows);
}

static int compare_ends(const void *left, const void *right)
{
	const struct window_file *a = *(struct window_file *const *)left,
				 *b = *(struct window_file *const *)right;

	return compare_numbers(a->end, b->end);
}

void windows_sort_by_end(GPtrArray *windows)
{
	g_ptr_array_sort(windows, compare_ends);
}

unsigned windows_series_end(const GPtrArray *windows, unsigned index)
{
	unsigned end = index + 1;

	while (end < windows->len && !compare_series(windows->pdata[index], windows->pdata[end]))
		end++;
	return end;
}

char *window_folder(const char *unit, const char *build_id)
{
	g_autofree char *escaped = g_uri_escape_string(unit, "@", FALSE);

	return g_strconcat(escaped, "/", build_id, NULL);
}

struct short_text window_stamp(int64_t time)
{
	struct short_text stamp;
	struct tm parts;

	strftime(stamp.text, sizeof(stamp.text), STAMP_FORMAT, gmtime_r(&(time_t){time}, &parts));
	return stamp;
}

char *window_name(const struct window_file *window, const char *tag)
{
	return g_strdup_printf("%s_%" PRId64 "s_%" PRIu64 "-%" PRIu64 "%s%s" WINDOW_SUFFIX,
			       window_stamp(window->end).text, MAX(window->end - window->start, 0),
			       window->first, window->last, tag ? "_" : "", tag ?: "");
}

static bool unit_matches(const char *wanted, const char *unit)
{
	g_autofree char *full_name = unit_full_name(wanted);

	return strcmp(wanted, unit) == 0 ||
	       fnmatch(wanted, unit, FNM_NOESCAPE | FNM_LEADING_DIR) == 0 ||
	       fnmatch(full_name, unit, FNM_NOESCAPE) == 0;
}

bool selection_has_series(const struct selection *selection, const struct window_file *window)
{
	const char *id = selection->build_id;

	return (!selection->unit || unit_matches(selection->unit, window->unit)) &&
	       (!id || g_ascii_strncasecmp(id, window->build_id, strlen(id)) == 0);
}

bool selection_has(const struct selection *selection, const struct window_file *window)
{
	return window->end > selection->since && !selection_ends_before(selection, window) &&
	       !window->is_superseded && selection_has_series(selection, window);
}

bool windows_keep_current_build(GPtrArray *windows)
{
	const struct window_file *best = NULL;
	unsigned count = windows->len;

	pointers_for_each(const struct window_file, window, windows) {
		if (best && strcmp(window->unit, best->unit) != 0)
			return false;
		if (!best || (compare_numbers(window->end, best->end)
				      ?: compare_numbers(window->size, best->size)) > 0)
			best = window;
	}

	unsigned first = 0;
	while (first < count && compare_series(windows->pdata[first], best))
		first++;
	g_ptr_array_set_size(windows, count ? windows_series_end(windows, first) : 0);
	g_ptr_array_remove_range(windows, 0, first);
	return windows->len < count;
}
