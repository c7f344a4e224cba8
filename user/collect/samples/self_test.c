#include "collect/samples/self_test.h"

#include <sched.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/units.h"
#include "collect/kernel/kernel.h"
#include "collect/samples/verdict.h"

#include "self_test.skel.h"

#define SLOTS_PER_HALF 1024

/*
 * A prime, so that it does not keep step with the loop. It gives an interrupt about every 100 us.
 */
#define TEST_PERIOD 200003
#define ENDLESS_PERIOD (1ULL << 40)

#define WANTED_INTERRUPTS (3 * FEWEST_JUDGED_STACKS)
#define LONGEST_TEST_NS (100 * NS_PER_MS)
#define ROUNDS_PER_LAP 128

#define SWITCH_TRIALS 5
#define ROUND_TRIPS 50

static int open_event(const struct hardware_source *source, pid_t thread, int cpu, uint64_t period)
{
	struct perf_event_attr event = source->event;

	event.sample_period = period;
	event.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
	return syscall(SYS_perf_event_open, &event, thread, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static bool fail_to_open(GError **error)
{
	if (errno == EBUSY)
		return fail(error, "the CPU's branch records are in use; %s",
			    cure_for_busy_hardware);
	if (errno == ENOENT || errno == EOPNOTSUPP || errno == EINVAL || errno == ENODEV)
		return fail(error, "this machine has no hardware branch records; %s",
			    cure_for_no_hardware);
	return kernel_fail(error, "open an event for branch records");
}

bool hardware_is_offered(const struct hardware_source *source, GError **error)
{
	owned_fd event = open_event(source, 0, sched_getcpu(), ENDLESS_PERIOD);

	return event >= 0 || fail_to_open(error);
}

static uint64_t interrupts(const struct self_test_bpf *bpf)
{
	return __atomic_load_n(&bpf->bss->hardware.stacks, __ATOMIC_RELAXED) +
	       __atomic_load_n(&bpf->bss->statistics.samples_without_records, __ATOMIC_RELAXED);
}

static uint64_t median(GArray *values)
{
	g_array_sort(values, compare_leading_keys);
	return values->len ? g_array_index(values, uint64_t, values->len / 2) : 0;
}

/* Returns by how much an interrupt lengthens a lap. */
static uint64_t run_known_code(const struct self_test_bpf *bpf)
{
	g_autoptr(GArray) interrupted = array_new(uint64_t);
	uint64_t last = clock_ns(CLOCK_MONOTONIC), shortest = UINT64_MAX, seen = interrupts(bpf);
	uint64_t deadline = clock_ns(CLOCK_THREAD_CPUTIME_ID) + LONGEST_TEST_NS;

	for (unsigned laps = 1; interrupted->len < WANTED_INTERRUPTS; laps++) {
		known_code(ROUNDS_PER_LAP);

		uint64_t count = interrupts(bpf), lap = clock_ns(CLOCK_MONOTONIC) - last;
		last += lap;
		shortest = MIN(shortest, lap);
		if (count != seen)
			g_array_append_val(interrupted, lap);
		seen = count;
		/* This clock takes a system call, so it is read seldom. */
		if (laps % 1024 == 0 && clock_ns(CLOCK_THREAD_CPUTIME_ID) > deadline)
			break;
	}
	return MAX(median(interrupted), shortest) - shortest;
}

static bool test_records(const struct hardware_source *source, struct self_test_bpf *bpf,
			 struct hardware_traits *traits, GError **error)
{
	owned_fd event = open_event(source, 0, sched_getcpu(), TEST_PERIOD);
	struct {
		uint64_t count, running_ns;
	} reading = {0};

	if (event < 0)
		return fail_to_open(error);
	if (ioctl(event, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(bpf->progs.read_own_records)) != 0)
		return kernel_fail(error, "attach the BPF self-test");

	uint64_t interrupt_ns = run_known_code(bpf);
	if (ioctl(event, PERF_EVENT_IOC_DISABLE, 0) != 0 ||
	    read(event, &reading, sizeof(reading)) != sizeof(reading))
		return kernel_fail(error, "read the self-test's event");

	/* The event does not count in its own interrupts. */
	double user_ns = MAX((double)reading.running_ns - (double)interrupts(bpf) * interrupt_ns,
			     reading.running_ns / 2.0);
	traits->ns_per_event = MIN(traits->ns_per_event, user_ns / MAX(reading.count, 1));
	traits->interrupt_ns = MAX(traits->interrupt_ns, interrupt_ns);
	traits->depth = MAX(traits->depth, bpf->bss->hardware.deepest);

	struct drain drain = {0};
	bool is_right =
		drain_init(&drain, bpf->maps.counts, &bpf->bss->count_control, error) &&
		judge_known_records(&drain, &bpf->bss->hardware, &bpf->bss->statistics, error);
	drain_done(&drain);
	return is_right;
}

struct ping_pong {
	int there, back;
};

static void *return_tokens(void *data)
{
	const struct ping_pong *events = data;
	eventfd_t token;

	for (int i = 0; i < SWITCH_TRIALS * ROUND_TRIPS; i++) {
		eventfd_read(events->there, &token);
		eventfd_write(events->back, 1);
	}
	return NULL;
}

/* Times a context switch. Both threads are pinned to one CPU, so a round trip is two switches. */
static uint64_t time_switch(void)
{
	owned_fd there = eventfd(0, EFD_CLOEXEC);
	owned_fd back = eventfd(0, EFD_CLOEXEC);
	GThread *partner =
		g_thread_new("self-test", return_tokens, &(struct ping_pong){there, back});
	uint64_t best = UINT64_MAX;
	eventfd_t token;

	for (int trial = 0; trial < SWITCH_TRIALS; trial++) {
		uint64_t start = clock_ns(CLOCK_MONOTONIC);

		for (int i = 0; i < ROUND_TRIPS; i++) {
			eventfd_write(there, 1);
			eventfd_read(back, &token);
		}

		uint64_t elapsed = clock_ns(CLOCK_MONOTONIC) - start;
		best = MIN(best, elapsed);
	}
	g_thread_join(partner);
	return best / (2 * ROUND_TRIPS);
}

static bool test_switches(const struct hardware_source *source, struct hardware_traits *traits,
			  GError **error)
{
	uint64_t plain_ns = time_switch();
	/*
	 * The event covers the whole CPU, as a capture's do. With no program or buffer, it records
	 * nothing.
	 */
	owned_fd event = open_event(source, -1, sched_getcpu(), ENDLESS_PERIOD);

	if (event < 0)
		return fail_to_open(error);

	uint64_t with_event_ns = time_switch();
	traits->switch_ns = MAX(traits->switch_ns, MAX(with_event_ns, plain_ns) - plain_ns);
	return true;
}

static bool test_cpu(const struct hardware_source *source, int cpu, struct hardware_traits *traits,
		     GError **error)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	if (sched_setaffinity(0, sizeof(only), &only) != 0)
		return fail(error, "cannot move the self-test to CPU %d: %m", cpu);

	struct self_test_bpf *bpf = self_test_bpf__open();
	if (!bpf)
		return kernel_fail(error, "open the BPF self-test");
	drain_set_size(bpf, SLOTS_PER_HALF);

	bool passes = self_test_bpf__load(bpf) == 0 ? test_records(source, bpf, traits, error)
						    : kernel_fail(error, "load the BPF self-test");
	self_test_bpf__destroy(bpf);
	return passes && test_switches(source, traits, error);
}

bool self_test_run(const struct hardware_source *source, struct hardware_traits *traits,
		   GError **error)
{
	cpu_set_t allowed;
	int first = -1, last = -1;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
		return fail(error, "cannot learn which CPUs the self-test may use: %m");
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, &allowed)) {
			first = first < 0 ? cpu : first;
			last = cpu;
		}
	}
	*traits = (struct hardware_traits){.ns_per_event = G_MAXDOUBLE};

	/*
	 * A hybrid CPU numbers one type of core first and the other last, so both ends are tested.
	 */
	bool passes =
		test_cpu(source, first, traits, error) && test_cpu(source, last, traits, error);
	(void)sched_setaffinity(0, sizeof(allowed), &allowed);
	return passes;
}
