/* BPF cannot read the CPU's counter of time, so user space says how it follows the kernel's clock.
 */
#pragma once

#include "fixed_types.h"

#define CYCLE_RATE_SHIFT 24

/* It has two linear fits, so that BPF can read one while user space writes the other. */
struct cycle_clock {
	struct cycle_line {
		__u64 ns, cycles;
		__u64 rate; /* Cycles in a nanosecond, shifted left. 0 until it has been measured.
			     */
	} lines[2];
	__u32 current;
};

/* False if the clock is not known yet. */
static inline bool cycle_clock_read(const struct cycle_clock *clock, __u64 ns, __u64 *cycles)
{
	const struct cycle_line *line = &clock->lines[*(const volatile __u32 *)&clock->current & 1];

	*cycles = line->cycles + ((__s64)((ns - line->ns) * line->rate) >> CYCLE_RATE_SHIFT);
	return line->rate != 0;
}
