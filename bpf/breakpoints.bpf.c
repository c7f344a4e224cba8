/*
 * A trial counts the entries of some functions on one CPU, and how long the target ran there
 * meanwhile. Each program returns 1, or the kernel would not count the event toward the limit at
 * which it disarms itself (__perf_event_overflow, in kernel/events/core.c).
 */
#include "cpu_activity.h"
#include "tracked.h"
#include "trial_log.h"

struct trial_log trial;

static __always_inline bool is_target(void)
{
	const struct tracked_process *process = current_process();

	return process && process->layout == trial.layout;
}

/*
 * Adds the time since the last event to the trial if a target ran in it, and returns whether one
 * did. All of that time was the current thread's, since a context switch is an event too.
 */
static __always_inline bool expose(struct bpf_perf_event_data *context)
{
	bool counts = is_target() && !trial.is_over;
	const struct cpu_activity *activity = own_cpu_activity();
	struct bpf_perf_event_value clock;

	if (!activity || bpf_perf_prog_read_value(context, &clock, sizeof(clock)) != 0)
		return false;

	__s64 own_ns =
		clock.running - trial.last_event_ns - (activity->cost_ns - trial.sampling_cost_ns);
	if (counts && own_ns > 0)
		trial.exposure_ns += own_ns;
	trial.last_event_ns = clock.running;
	trial.sampling_cost_ns = activity->cost_ns;
	return counts;
}

/* Another process can have code at the same address, and its hits use up the trial's limit too. */
static __always_inline int see_hit(struct bpf_perf_event_data *context, __u32 breakpoint)
{
	bool counts = expose(context);
	__u64 index = trial.hit_count;

	trial.entries[breakpoint]++;
	barrier_var(index);
	if (counts && index < MAX_TRIAL_HITS) {
		trial.hits[index] = (struct trial_hit){trial.exposure_ns, breakpoint};
		trial.hit_count++;
	}
	return 1;
}

SEC("perf_event")
int on_first(struct bpf_perf_event_data *context)
{
	return see_hit(context, 0);
}

SEC("perf_event")
int on_second(struct bpf_perf_event_data *context)
{
	return see_hit(context, 1);
}

SEC("perf_event")
int on_third(struct bpf_perf_event_data *context)
{
	return see_hit(context, 2);
}

/* It runs in the thread that leaves the CPU. */
SEC("perf_event")
int on_switch(struct bpf_perf_event_data *context)
{
	if (expose(context))
		trial.switches++;
	return 1;
}

SEC("perf_event")
int on_deadline(struct bpf_perf_event_data *context)
{
	expose(context);
	trial.is_over = true;
	return 1;
}
