/* The file has a line for each jump. Its modification time is the clock's last reading. */
#include "service/store_clock.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/input.h"
#include "base/log.h"
#include "base/output.h"
#include "base/units.h"

#define SMALLEST_JUMP 5
/*
 * If the daemon was down for longer than this, that looks the same as a jump of the clock and is
 * treated as one.
 */
#define LONGEST_ABSENCE 3600
#define FILE_SIZE_LIMIT (16 << 20)
#define LAST_DATE (INT64_C(1) << 40)

struct jump {
	int64_t until; /* The latest time that the clock can have shown before the jump. */
	int64_t since; /* The earliest that it can have shown after the jump. */
	int64_t by;
};

struct store_clock {
	char *path;
	GArray *jumps;	     /* Oldest first. */
	int64_t now, steady; /* As last seen, or 0. */
	int64_t max_age;
	bool is_saved;
};

static int64_t take_number(char **text)
{
	int64_t number = g_ascii_strtoll(*text, text, 10);

	return CLAMP(number, -LAST_DATE, LAST_DATE);
}

static void parse_jumps(char *text, GArray *jumps)
{
	for (;;) {
		struct jump jump;

		jump.until = take_number(&text);
		jump.since = take_number(&text);
		jump.by = take_number(&text);
		if (!jump.by)
			return;
		g_array_append_val(jumps, jump);
	}
}

struct store_clock *store_clock_open(const char *store)
{
	struct store_clock *clock = g_new0(struct store_clock, 1);
	struct stat status;

	clock->path = g_build_filename(store, "clock", NULL);
	clock->jumps = array_new(struct jump);

	g_autoptr(GBytes) content = input_read(clock->path, FILE_SIZE_LIMIT, NULL);
	if (content && stat(clock->path, &status) == 0) {
		g_autofree char *text =
			g_strndup(g_bytes_get_data(content, NULL) ?: "", g_bytes_get_size(content));

		parse_jumps(text, clock->jumps);
		clock->now = status.st_mtime;
		clock->is_saved = true;
	}
	return clock;
}

void store_clock_free(struct store_clock *clock)
{
	g_array_unref(clock->jumps);
	g_free(clock->path);
	g_free(clock);
}

void store_clock_update(struct store_clock *clock, int64_t now, int64_t steady, int64_t max_age)
{
	int64_t passed = clock->steady ? steady - clock->steady : 0;
	const struct jump jump = {clock->now + passed, now - passed, now - clock->now - passed};

	if (clock->now && (jump.by <= -SMALLEST_JUMP ||
			   jump.by >= (clock->steady ? SMALLEST_JUMP : LONGEST_ABSENCE))) {
		log_info("the clock is %s %s than %s; stored windows keep their age",
			 format_duration(llabs(jump.by) * NS_PER_SECOND).text,
			 jump.by > 0 ? "later" : "earlier",
			 clock->steady ? "it should be" : "when the daemon last ran");
		g_array_append_val(clock->jumps, jump);
		clock->is_saved = false;
	}
	clock->now = now;
	clock->steady = steady;
	clock->max_age = max_age;
}

static bool write_jumps(const struct store_clock *clock, GError **error)
{
	owned(output) output = output_open(clock->path, OUTPUT_EXPORT, NULL);
	g_autoptr(GString) text = g_string_new(NULL);

	array_for_each(const struct jump, jump, clock->jumps)
		g_string_append_printf(text, "%" PRId64 " %" PRId64 " %+" PRId64 "\n", jump->until,
				       jump->since, jump->by);
	return (output && output_commit(output, text->str, text->len, NULL)) ||
	       fail(error, "cannot write %s: %m", clock->path);
}

bool store_clock_save(struct store_clock *clock, GError **error)
{
	const struct timespec times[] = {{.tv_sec = clock->now}, {.tv_sec = clock->now}};

	if (!clock->is_saved && !write_jumps(clock, error))
		return false;
	clock->is_saved = utimensat(AT_FDCWD, clock->path, times, 0) == 0;
	return clock->is_saved || fail(error, "cannot write %s: %m", clock->path);
}

static void widen(struct date_range *range, int64_t date)
{
	*range = (struct date_range){MIN(range->earliest, date), MAX(range->latest, date)};
}

struct date_range store_clock_correct(const struct store_clock *clock, int64_t date)
{
	struct date_range range = {INT64_MAX, INT64_MIN};
	int64_t until = clock->now, shift = 0;

	for (unsigned i = clock->jumps->len; i-- > 0;) {
		const struct jump *jump = &g_array_index(clock->jumps, struct jump, i);

		if (date >= jump->since && date <= until)
			widen(&range, date + shift);
		until = jump->until;
		shift += jump->by;
	}
	if (range.latest == INT64_MIN || (date >= until - clock->max_age && date <= until))
		widen(&range, date + shift);
	return range;
}

void store_clock_forget(struct store_clock *clock)
{
	int64_t shift = 0;

	for (unsigned i = clock->jumps->len; i-- > 0;) {
		const struct jump *jump = &g_array_index(clock->jumps, struct jump, i);

		shift += jump->by;
		if (jump->until + shift < clock->now - clock->max_age) {
			g_array_remove_range(clock->jumps, 0, i + 1);
			clock->is_saved = false;
			return;
		}
	}
}
