#include "collect/samples/cycles.h"

#include <glib.h>
#include <stdio.h>
#include <time.h>

#include "base/units.h"
#include "collect/samples/cpu.h"

#define READINGS 4
#define SHORTEST_BASE_NS (10 * NS_PER_MS)

/* How far a time namespace puts our clock ahead of the one that BPF reads. */
static int64_t read_namespace_offset_ns(void)
{
	g_autofree char *text = NULL;
	long seconds, ns;

	if (!g_file_get_contents("/proc/self/timens_offsets", &text, NULL, NULL) ||
	    sscanf(text, "monotonic %ld %ld", &seconds, &ns) != 2)
		return 0;
	return seconds * NS_PER_SECOND + ns;
}

/* The kernel freezes the offset once a namespace has a process, so one reading is enough. */
static int64_t namespace_offset_ns(void)
{
	static int64_t offset_ns = INT64_MIN;

	if (offset_ns == INT64_MIN)
		offset_ns = read_namespace_offset_ns();
	return offset_ns;
}

/* Of several readings, the quickest is the one that was not interrupted. */
struct cycle_line cycles_now(void)
{
	struct cycle_line best = {0};
	uint64_t least = UINT64_MAX;

	for (int i = 0; i < READINGS; i++) {
		struct timespec now;
		uint64_t before = cpu_cycles();

		clock_gettime(CLOCK_MONOTONIC, &now);

		uint64_t taken = cpu_cycles() - before;
		if (taken < least) {
			least = taken;
			best.ns = now.tv_sec * NS_PER_SECOND + now.tv_nsec;
			best.cycles = before + taken / 2;
		}
	}
	best.ns -= namespace_offset_ns();
	return best;
}

void cycles_adjust(struct cycle_clock *clock, struct cycle_line *last)
{
	struct cycle_line now = cycles_now();

	if (now.ns - last->ns < SHORTEST_BASE_NS)
		return;
	now.rate =
		(double)(now.cycles - last->cycles) / (now.ns - last->ns) * (1 << CYCLE_RATE_SHIFT);
	clock->lines[!clock->current] = *last = now;
	__atomic_store_n(&clock->current, !clock->current, __ATOMIC_RELEASE);
}
