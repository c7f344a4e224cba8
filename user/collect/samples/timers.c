#include "collect/samples/timers.h"

#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "base/units.h"
#include "collect/kernel/kernel.h"

/* Periods vary at random, so that no periodic work keeps step with them. */
#define PERIOD_JITTER 0.1
#define MOST_PERIOD_ERROR 1.25

/* Setting a period throws away the part of the old one that has passed, so it is done seldom. */
#define PERIODS_PER_CHANGE 128

/*
 * One call changes at most this many timers, so that our own work does not grow with the machine.
 */
#define MOST_CORRECTIONS 16
#define MOST_RENEWALS 2

struct timer {
	int fd; /* -1 while the CPU is offline. */
	uint64_t period_ns, opened_ns;
};

struct timers {
	const struct timer_kind *kind;
	const struct bpf_program *program;
	int cpus, next_cpu;
	struct timer each[];
};

DEFINE_OWNED(timers, timers_free)

/* An event does not come back with a CPU that went offline, so a new period is a new event. */
static bool reopen(struct timers *timers, int cpu, uint64_t period_ns)
{
	struct perf_event_attr event = timers->kind->event;
	struct timer *timer = &timers->each[cpu];

	close_fd(&timer->fd);
	timer->period_ns = period_ns * g_random_double_range(1 - PERIOD_JITTER, 1 + PERIOD_JITTER);
	timer->opened_ns = clock_ns(CLOCK_MONOTONIC);
	event.sample_period = timer->period_ns / timers->kind->ns_per_event;
	timer->fd = event_open_on_cpu(event, cpu, NO_GROUP, timers->program);
	return timer->fd >= 0 && ioctl(timer->fd, PERF_EVENT_IOC_ENABLE, 0) == 0;
}

struct timers *timers_new(const struct timer_kind *kind, const struct bpf_program *program,
			  uint64_t period_ns, GError **error)
{
	int cpus = libbpf_num_possible_cpus();
	owned(timers) timers = g_malloc(sizeof(*timers) + cpus * sizeof(struct timer));

	*timers = (struct timers){.kind = kind, .program = program, .cpus = cpus};
	for (int cpu = 0; cpu < cpus; cpu++)
		timers->each[cpu].fd = -1;
	for (int cpu = 0; cpu < cpus; cpu++) {
		if (!reopen(timers, cpu, period_ns) && errno != ENODEV) {
			kernel_fail(error, "open a perf event");
			return NULL;
		}
	}
	return g_steal_pointer(&timers);
}

void timers_free(struct timers *timers)
{
	for (int cpu = 0; cpu < timers->cpus; cpu++)
		close_fd(&timers->each[cpu].fd);
	g_free(timers);
}

void timers_adjust(struct timers *timers, uint64_t period_ns)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	unsigned corrections = 0, renewals = 0;

	for (int step = 0, first = timers->next_cpu; step < timers->cpus; step++) {
		int cpu = (first + step) % timers->cpus;
		const struct timer *timer = &timers->each[cpu];
		double error =
			(double)MAX(timer->period_ns, period_ns) / MIN(timer->period_ns, period_ns);

		if (error > MOST_PERIOD_ERROR && corrections < MOST_CORRECTIONS) {
			corrections += reopen(timers, cpu, period_ns);
		} else if (now_ns - timer->opened_ns > PERIODS_PER_CHANGE * timer->period_ns &&
			   renewals < MOST_RENEWALS) {
			renewals += reopen(timers, cpu, period_ns);
			timers->next_cpu = cpu + 1;
		}
	}
}
