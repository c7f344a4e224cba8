#include "collect/samples/source.h"

#include "base/cleanup.h"

#define TRIAL_PERIOD 100000007

static bool is_accepted(const struct sample_source *source)
{
	for (unsigned i = 0; i < source->event_count; i++) {
		struct perf_event_attr event = source->events[i];

		event.sample_period = TRIAL_PERIOD;

		owned_fd fd = event_open_on_self(event);
		if (fd < 0)
			return false;
	}
	return true;
}

static bool find_hardware(struct sample_source *found)
{
	g_autoptr(GArray) sources = hardware_sources("/sys/bus/event_source/devices");

	array_for_each(const struct sample_source, source, sources) {
		if (is_accepted(source)) {
			*found = *source;
			return true;
		}
	}
	return false;
}

bool sample_source_choose(enum source_choice choice, struct sample_source *source, GError **error)
{
	if (choice != SOURCE_LOOK_AHEAD && find_hardware(source))
		return true;
	if (choice == SOURCE_HARDWARE)
		return fail(error, "this machine gives no hardware branch records, as most VMs do "
				   "not; use --source look-ahead");
	*source = (struct sample_source){
		.name = "look-ahead",
		.ns_per_event = 1,
		.event_count = 1,
		.events = {event_of_timer(0)},
	};
	source->events[0].exclude_idle = true;
	return true;
}
