#include "collect/breakpoints/trial.h"

#include <linux/hw_breakpoint.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "base/units.h"
#include "breakpoints.skel.h"
#include "collect/breakpoints/debug_unit.h"
#include "collect/kernel/events.h"
#include "collect/kernel/kernel.h"

#define TEST_HITS 15
#define MEDIAN_HIT 7
#define TEST_LOOPS 5
#define TEST_PASSES 40000

/* A smaller slowdown of the test loop is taken for noise. */
#define LEAST_SLOWDOWN 2.5

/* The deadline's timer leads the group of events, so that all stop when it does. */
enum trial_event {
	DEADLINE,
	SWITCHES,
	FIRST_BREAKPOINT,
	TRIAL_EVENTS = FIRST_BREAKPOINT + MAX_BREAKPOINTS
};

struct trials {
	struct breakpoints_bpf *bpf;
	int events[TRIAL_EVENTS];
	double hit_ns, pass_ns;
	unsigned registers;
	volatile struct cpu_activity *activities;
	int cpu; /* Of the latest trial. */
};

/* While one is open, every context switch of the machine calls the kernel's hook for it. */
static const struct perf_event_attr each_switch = {
	.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CONTEXT_SWITCHES, .sample_period = 1};

static struct perf_event_attr breakpoint_at(uint64_t address)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_BREAKPOINT,
		.bp_type = HW_BREAKPOINT_X,
		.bp_addr = address,
		.bp_len = debug_unit.breakpoint_length,
		.sample_period = 1,
		.disabled = true,
		.exclude_kernel = true,
		.exclude_hv = true,
	};
}

__attribute__((noinline)) static void dummy_function(void)
{
	__asm__ volatile("");
}

/* Arm's architecture promises only two. Those that others hold now are counted as missing. */
static unsigned count_registers(unsigned most)
{
	owned_fd event = most ? event_open_on_self(breakpoint_at((uintptr_t)dummy_function)) : -1;

	return event < 0 ? 0 : 1 + count_registers(most - 1);
}

/*
 * Before Linux 6.6 and 6.1.55, arm64 does not step over a hit that a BPF program handles, and the
 * thread hits again for ever. With a limit on the hits, that shows as a wrong count instead.
 */
static bool handle_like_a_trial(const struct trials *trials, int event)
{
	return ioctl(event, PERF_EVENT_IOC_DISABLE, 0) == 0 &&
	       ioctl(event, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(trials->bpf->progs.on_first)) ==
		       0 &&
	       ioctl(event, PERF_EVENT_IOC_REFRESH, 2 * TEST_HITS) == 0;
}

/*
 * Measures what a hit costs, on a function of our own. That also catches hypervisors which accept a
 * breakpoint and never deliver it.
 */
static bool time_own_hits(struct trials *trials, GError **error)
{
	owned_fd event = event_open_on_self(breakpoint_at((uintptr_t)dummy_function));
	uint64_t times[TEST_HITS], count = 0;

	if (event < 0 || (debug_unit.steps_over_hits && !handle_like_a_trial(trials, event)))
		return fail(error, "cannot set a hardware breakpoint: %s",
			    errno == ENOSPC ? "every debug register is taken" : g_strerror(errno));
	for (int i = 0; i < TEST_HITS; i++) {
		uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);

		dummy_function();
		times[i] = clock_ns(CLOCK_MONOTONIC) - start_ns;
	}
	if (read(event, &count, sizeof(count)) < 0 || count < TEST_HITS)
		return fail(error, "hardware breakpoints do not work on this machine");
	if (count > TEST_HITS)
		return fail(error, "this kernel does not step over hardware breakpoints, as Linux "
				   "6.1.55 and 6.6 do");
	qsort(times, TEST_HITS, sizeof(*times), compare_leading_keys);
	trials->hit_ns = times[MEDIAN_HIT];
	return true;
}

__attribute__((noinline, aligned(CODE_LINE_SIZE))) static void dummy_loop(void)
{
	for (int i = 0; i < TEST_PASSES; i++)
		__asm__ volatile("");
}

static double time_dummy_loop(void)
{
	uint64_t least_ns = UINT64_MAX;

	for (int i = 0; i < TEST_LOOPS; i++) {
		uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);

		dummy_loop();

		uint64_t ns = clock_ns(CLOCK_MONOTONIC) - start_ns;

		least_ns = MIN(least_ns, ns);
	}
	return least_ns;
}

static double time_own_passes(double hit_ns)
{
	double usual_ns = time_dummy_loop();
	owned_fd event = event_open_on_self(breakpoint_at((uintptr_t)dummy_loop));
	double armed_ns = time_dummy_loop() - hit_ns;

	return event >= 0 && armed_ns > LEAST_SLOWDOWN * usual_ns
		       ? (armed_ns - usual_ns) / TEST_PASSES
		       : 0;
}

struct trials *trials_new(const struct shared_state *shared, GError **error)
{
	owned(trials) trials = g_new(struct trials, 1);

	*trials = (struct trials){.bpf = breakpoints_bpf__open(),
				  .events = {[0 ... TRIAL_EVENTS - 1] = -1},
				  .registers = count_registers(MAX_BREAKPOINTS),
				  .activities = tracker_cpu_activities(shared->tracker)};
	if (trials->bpf)
		share_maps_with(shared, trials->bpf->obj);
	if (!trials->bpf || breakpoints_bpf__load(trials->bpf) != 0) {
		kernel_fail(error, "load the BPF programs for breakpoints");
		return NULL;
	}

	if (!time_own_hits(trials, error))
		return NULL;
	trials->pass_ns = time_own_passes(trials->hit_ns);
	return g_steal_pointer(&trials);
}

void trials_free(struct trials *trials)
{
	for (int i = TRIAL_EVENTS; i-- > 0;)
		close_fd(&trials->events[i]);
	breakpoints_bpf__destroy(trials->bpf);
	g_free(trials);
}

double trials_hit_ns(const struct trials *trials)
{
	return trials->hit_ns;
}

double trials_pass_ns(const struct trials *trials)
{
	return trials->pass_ns;
}

unsigned trials_registers(const struct trials *trials)
{
	return trials->registers;
}

static bool add_event(struct trials *trials, enum trial_event which, struct perf_event_attr event,
		      const struct trial_plan *plan, const struct bpf_program *program)
{
	/* The next program has other instructions at these addresses. */
	event.remove_on_exec = plan->thread != 0;
	trials->events[which] = event_open_on_thread(event, plan->thread ?: EVERY_THREAD, plan->cpu,
						     trials->events[DEADLINE], program);
	return trials->events[which] >= 0;
}

/* The kernel disables the event after `most_hits`. */
static bool arm(const struct trials *trials, enum trial_event which, unsigned most_hits)
{
	return ioctl(trials->events[which], PERF_EVENT_IOC_REFRESH, most_hits) == 0;
}

static bool add_breakpoints(struct trials *trials, const struct trial_plan *plan)
{
	const struct breakpoints_bpf *bpf = trials->bpf;
	const struct bpf_program *programs[MAX_BREAKPOINTS] = {
		bpf->progs.on_first, bpf->progs.on_second, bpf->progs.on_third};

	for (unsigned i = 0; i < MIN(plan->count, MAX_BREAKPOINTS); i++) {
		if (!add_event(trials, FIRST_BREAKPOINT + i, breakpoint_at(plan->addresses[i]),
			       plan, programs[i]) ||
		    !arm(trials, FIRST_BREAKPOINT + i, plan->most_entries))
			return false;
	}
	return true;
}

bool trial_begin(struct trials *trials, const struct trial_plan *plan)
{
	struct breakpoints_bpf *bpf = trials->bpf;

	bpf->bss->trial = (struct trial_log){.layout = plan->layout,
					     .most_entries = plan->most_entries,
					     .times_trap = plan->times_trap,
					     .sampling_cost_ns = plan->sampling_cost_ns};
	trials->cpu = plan->cpu;
	trials->activities[plan->cpu].thread_on_trial = plan->thread;
	if (add_event(trials, DEADLINE, event_of_timer(plan->longest_ns), plan,
		      bpf->progs.on_deadline) &&
	    add_event(trials, SWITCHES, each_switch, plan, bpf->progs.on_switch) &&
	    add_breakpoints(trials, plan) && arm(trials, DEADLINE, 1))
		return true;
	trial_end(trials);
	return false;
}

bool trial_finish_by(struct trials *trials, uint64_t deadline_ns)
{
	volatile struct trial_log *log = &trials->bpf->bss->trial;

	if (clock_ns(CLOCK_MONOTONIC) >= deadline_ns)
		log->is_over = true;
	return log->is_over;
}

const struct trial_log *trial_end(struct trials *trials)
{
	/* The leader goes last, or the others would run on by themselves. */
	for (int i = TRIAL_EVENTS; i-- > 0;)
		close_fd(&trials->events[i]);
	trials->activities[trials->cpu].thread_on_trial = 0;
	return &trials->bpf->bss->trial;
}
