#include "collect/samples/source.h"

#include <sys/syscall.h>

#include "base/cleanup.h"

#define TRIAL_PERIOD 100000007

struct sample_source sample_source_timer(void)
{
	return (struct sample_source){
		.name = "look-ahead",
		.ns_per_event = 1,
		.event_count = 1,
		.events = {{.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK}},
	};
}

int sample_source_open(const struct sample_source *source, unsigned index, pid_t thread,
		       uint64_t period)
{
	struct perf_event_attr event = source->events[index];

	event.size = sizeof(event);
	event.sample_period = period;
	event.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
	event.inherit = event.exclude_kernel = event.exclude_hv = true;
	return syscall(SYS_perf_event_open, &event, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static bool is_accepted(const struct sample_source *source)
{
	for (unsigned i = 0; i < source->event_count; i++) {
		owned_fd fd = sample_source_open(source, i, 0, TRIAL_PERIOD);

		if (fd < 0)
			return false;
	}
	return true;
}

struct sample_source sample_source_find(void)
{
	g_autoptr(GArray) sources = hardware_sources("/sys/bus/event_source/devices");

	array_for_each(const struct sample_source, source, sources) {
		if (is_accepted(source))
			return *source;
	}
	return sample_source_timer();
}
