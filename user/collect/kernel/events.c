#include "collect/kernel/events.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "base/units.h"

#define INTERRUPTS 15
#define INTERRUPT_PERIOD_NS 400000
#define SHORTEST_GAP_NS 400
#define LONGEST_GAP_NS (INTERRUPT_PERIOD_NS / 2)

/* Used if the measurement fails. It is more than on any machine that was tried. */
#define ASSUMED_INTERRUPT_NS 30000

struct perf_event_attr event_of_timer(uint64_t period_ns)
{
	return (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_CPU_CLOCK,
					.sample_period = period_ns};
}

static int open_event(struct perf_event_attr *event, pid_t thread, int cpu, int group)
{
	event->size = sizeof(*event);
	return syscall(SYS_perf_event_open, event, thread, cpu, group, PERF_FLAG_FD_CLOEXEC);
}

int event_open_on_cpu(struct perf_event_attr event, int cpu, int group,
		      const struct bpf_program *program)
{
	return event_open_on_thread(event, EVERY_THREAD, cpu, group, program);
}

int event_open_on_thread(struct perf_event_attr event, pid_t thread, int cpu, int group,
			 const struct bpf_program *program)
{
	/* Nothing may fire before the program is there to drop what is not ours. */
	event.disabled |= group == NO_GROUP;

	owned_fd fd = open_event(&event, thread, cpu, group);
	if (fd < 0 || (program && ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(program)) != 0))
		return -1;
	return g_steal_fd(&fd);
}

int event_open_on_self(struct perf_event_attr event)
{
	event.disabled = false;
	return open_event(&event, 0, -1, NO_GROUP);
}

/*
 * Reads the clock in a loop while a timer runs. The longest gaps between readings are the
 * interrupts.
 */
static uint64_t time_interrupt(void)
{
	g_autoptr(GArray) gaps = array_new(uint64_t);
	owned_fd event = event_open_on_self(event_of_timer(INTERRUPT_PERIOD_NS));
	uint64_t last = clock_ns(CLOCK_MONOTONIC);

	for (uint64_t spent = 0; event >= 0 && spent < INTERRUPTS * INTERRUPT_PERIOD_NS;) {
		uint64_t gap = clock_ns(CLOCK_MONOTONIC) - last;

		last += gap;
		/* So long a gap is time off the CPU, in which the timer does not run. */
		if (gap > LONGEST_GAP_NS) {
			spent += SHORTEST_GAP_NS;
			continue;
		}
		if (gap >= SHORTEST_GAP_NS)
			g_array_append_val(gaps, gap);
		spent += gap;
	}
	if (gaps->len <= INTERRUPTS / 2)
		return ASSUMED_INTERRUPT_NS;
	g_array_sort(gaps, compare_leading_keys);
	return g_array_index(gaps, uint64_t, gaps->len - 1 - INTERRUPTS / 2);
}

uint64_t cost_of_interrupt(void)
{
	static uint64_t cost_ns;

	if (!cost_ns) {
		cost_ns = time_interrupt();
		log_debug("an interrupt costs %s", format_duration(cost_ns).text);
	}
	return cost_ns;
}
