#include "collect/samples/hardware.h"

#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "base/units.h"
#include "collect/samples/timers.h"

/*
 * The hardware is taken to have stopped after this many timer ticks in user code without a record.
 * Over a hundred stacks are due in that time.
 */
#define LONGEST_SILENCE_TICKS 32

/*
 * The event's rate is measured again after this many stacks, which gives it to within a tenth. The
 * CPU may have been slower in the self-test.
 */
#define STACKS_PER_RATE 1024
#define MOST_RATE_ERROR 1.25

/* Reading a counter interrupts its CPU, so a large machine is asked less often. */
#define READING_INTERVAL_NS (100 * NS_PER_MS)
#define READING_INTERVAL_PER_CPU_NS (5 * NS_PER_MS)

/* A burst of switches may cost a CPU this much beyond its share. */
#define MOST_SWITCHING_DEBT_NS (5 * NS_PER_MS)

struct switch_counter {
	int fd;
	uint64_t count;
	double debt_ns;
};

struct hardware {
	const struct hardware_traits *traits;
	struct hardware_state *state;
	struct timer_kind kind;
	struct timers *events;
	struct hardware_state at_last_stack, at_last_rate;
	GArray *counters; /* Of struct switch_counter. */
	uint64_t read_at_ns;
	double switching_share;
	bool is_overdrawn;
};

DEFINE_OWNED(hardware, hardware_stop)

static void count_switches(struct hardware *hardware)
{
	const struct perf_event_attr switches = {.type = PERF_TYPE_SOFTWARE,
						 .config = PERF_COUNT_SW_CONTEXT_SWITCHES};

	hardware->read_at_ns = clock_ns(CLOCK_MONOTONIC);
	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		struct switch_counter counter = {
			.fd = event_open_on_cpu(switches, cpu, NO_GROUP, NULL)};

		if (counter.fd >= 0) {
			(void)ioctl(counter.fd, PERF_EVENT_IOC_ENABLE, 0);
			g_array_append_val(hardware->counters, counter);
		}
	}
}

struct hardware *hardware_start(const struct sample_source *source,
				const struct bpf_program *program, struct hardware_state *state,
				uint64_t tick_ns, GError **error)
{
	const struct hardware_traits *traits = &source->traits;
	owned(hardware) hardware = g_new(struct hardware, 1);

	*state = (struct hardware_state){.is_recording = true,
					 .counts_branches = source->hardware.counts_branches,
					 .depth = traits->depth,
					 .interrupt_ns = traits->interrupt_ns,
					 .planned_ns = tick_ns / STACKS_PER_TICK};
	*hardware = (struct hardware){.traits = traits,
				      .state = state,
				      .kind = {source->hardware.event, traits->ns_per_event},
				      .counters = array_new(struct switch_counter)};
	hardware->events = timers_new(&hardware->kind, program, state->planned_ns, error);
	if (!hardware->events)
		return NULL;
	count_switches(hardware);
	return g_steal_pointer(&hardware);
}

void hardware_stop(struct hardware *hardware)
{
	g_clear_pointer(&hardware->events, timers_free);
	array_for_each(struct switch_counter, counter, hardware->counters)
		close(counter->fd);
	g_array_unref(hardware->counters);
	hardware->state->is_recording = false;
	g_free(hardware);
}

/*
 * Only ever lowers the rate, since other processes may make many events where the targets make few.
 */
static void correct_rate(struct hardware *hardware)
{
	const struct hardware_state now = *hardware->state;
	uint64_t stacks = now.stacks - hardware->at_last_rate.stacks;

	if (stacks < STACKS_PER_RATE)
		return;

	double excess =
		(double)stacks / STACKS_PER_TICK / MAX(now.ticks - hardware->at_last_rate.ticks, 1);
	if (excess > MOST_RATE_ERROR)
		hardware->kind.ns_per_event /= excess;
	hardware->at_last_rate = now;
}

void hardware_adjust(struct hardware *hardware, uint64_t tick_ns)
{
	correct_rate(hardware);
	hardware->state->planned_ns = tick_ns / STACKS_PER_TICK;
	timers_adjust(hardware->events, hardware->state->planned_ns);
}

/* The kernel wipes a CPU's records at each context switch, whichever process that slows. */
static void read_switches(struct hardware *hardware, double allowed_share)
{
	uint64_t elapsed_ns = clock_ns(CLOCK_MONOTONIC) - hardware->read_at_ns;

	if (elapsed_ns <
	    READING_INTERVAL_NS + hardware->counters->len * READING_INTERVAL_PER_CPU_NS)
		return;
	hardware->read_at_ns += elapsed_ns;
	hardware->switching_share = 0;
	hardware->is_overdrawn = false;
	array_for_each(struct switch_counter, counter, hardware->counters) {
		uint64_t count;

		if (read(counter->fd, &count, sizeof(count)) != sizeof(count))
			continue;

		double cost_ns = (double)(count - counter->count) * hardware->traits->switch_ns;
		counter->count = count;
		counter->debt_ns = MAX(counter->debt_ns + cost_ns - allowed_share * elapsed_ns, 0);
		hardware->is_overdrawn |= counter->debt_ns > MOST_SWITCHING_DEBT_NS;
		hardware->switching_share =
			MAX(hardware->switching_share, MIN(cost_ns / elapsed_ns, 1));
	}
}

double hardware_switching_share(const struct hardware *hardware)
{
	return hardware->switching_share;
}

bool hardware_check(struct hardware *hardware, double allowed_share, GError **error)
{
	const struct hardware_state now = *hardware->state;

	read_switches(hardware, allowed_share);
	if (hardware->is_overdrawn)
		return fail(error,
			    "hardware branch records take %.1f%% of a CPU at its context switches",
			    100 * hardware->switching_share);
	if (now.stacks != hardware->at_last_stack.stacks)
		hardware->at_last_stack = now;
	if (now.ticks - hardware->at_last_stack.ticks > LONGEST_SILENCE_TICKS)
		return fail(error, "hardware branch records have stopped coming, as when another "
				   "profiler takes the counters");
	return true;
}
