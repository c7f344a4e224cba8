#include "collect/samples/sampler.h"

#include <sys/ioctl.h>

#include "base/log.h"
#include "base/units.h"
#include "collect/costs.h"
#include "collect/kernel.h"
#include "collect/state.h"
#include "sampler.skel.h"
#include "target/process.h"

#define SLOTS_PER_HALF (1 << 16)
#define OPEN_ATTEMPTS 4

/* Until samples have been timed. */
#define FIRST_TRACE_NS 200000
#define FIRST_HARDWARE_NS 5000

/* The mean cost of a sample forgets the past over about this many. */
#define COST_MEMORY_SAMPLES 64

#define SHORTEST_PERIOD_NS (100 * NS_PER_US)
#define LONGEST_PERIOD_NS (2 * NS_PER_SECOND)
#define PERIOD_JITTER 0.1

/* A new period throws away the part of the old one that has passed, so it is set seldom. */
#define PERIODS_PER_CHANGE 32

struct sampler {
	struct sampler_bpf *bpf;
	struct tracker *tracker;
	struct drain drain;
	struct sample_source source;
	uint64_t interrupt_ns;
	double sample_ns, remembered_samples;
	struct sampler_statistics at_adjust;
	uint64_t ticks_at_jitter;
	GHashTable *all_events;
	unsigned event_count;
};

struct thread_event {
	int fd;
	uint64_t period, count_at_change;
};

struct sample_events {
	struct sampler *sampler;
	GArray *threads;
};

static struct bpf_program *program_for(struct sampler_bpf *bpf, bool is_hardware)
{
	return is_hardware ? bpf->progs.read_hardware : bpf->progs.look_ahead;
}

static bool load(struct sampler *sampler, const struct capture *capture, GError **error)
{
	bool is_hardware = sampler->source.is_hardware;
	struct sampler_bpf *bpf = sampler->bpf = sampler_bpf__open();

	if (!bpf)
		return kernel_fail(error, "open the BPF sampler");
	bpf->rodata->wants_stacks = capture->options.contexts;
	bpf->rodata->wants_accesses = capture->heap;
	capture_lend_maps(capture, bpf->obj);
	drain_set_size(bpf, SLOTS_PER_HALF);
	bpf_program__set_autoload(program_for(bpf, !is_hardware), false);
	if (!is_hardware)
		bpf_map__set_max_entries(bpf->maps.lookahead_states, libbpf_num_possible_cpus());
	if (sampler_bpf__load(bpf) != 0)
		return kernel_fail(error, "load the BPF sampler");
	return drain_init(&sampler->drain, bpf->maps.counts, &bpf->bss->count_control, error);
}

static void set_rate(struct sampler *sampler, double share)
{
	struct sampler_settings *settings = &sampler->bpf->bss->settings;

	settings->wanted_period_ns =
		CLAMP(sampler->sample_ns / share, SHORTEST_PERIOD_NS, LONGEST_PERIOD_NS);
	settings->ns_per_event = sampler->source.ns_per_event * (1 << EVENT_TIME_SHIFT);
	tracker_set_sampling_period(sampler->tracker, settings->wanted_period_ns);
}

struct sampler *sampler_new(const struct capture *capture, double share, GError **error)
{
	owned(sampler) sampler = g_new0(struct sampler, 1);

	sampler->tracker = capture->tracker;
	sampler->all_events = g_hash_table_new(NULL, NULL);
	/* Only look-ahead sees loads and stores. */
	sampler->source = capture->heap ? sample_source_timer() : sample_source_find();
	if (!load(sampler, capture, error))
		return NULL;
	sampler->interrupt_ns = cost_of_interrupt();
	log_debug("an interrupt costs %s", format_duration(sampler->interrupt_ns).text);
	sampler->sample_ns = sampler->interrupt_ns +
			     (sampler->source.is_hardware ? FIRST_HARDWARE_NS : FIRST_TRACE_NS);
	sampler->remembered_samples = 1;
	set_rate(sampler, share);
	return g_steal_pointer(&sampler);
}

void sampler_free(struct sampler *sampler)
{
	drain_done(&sampler->drain);
	sampler_bpf__destroy(sampler->bpf);
	g_hash_table_unref(sampler->all_events);
	g_free(sampler);
}

const struct sample_source *sampler_source(const struct sampler *sampler)
{
	return &sampler->source;
}

struct drain *sampler_drain(struct sampler *sampler)
{
	return &sampler->drain;
}

struct sampler_statistics sampler_statistics(const struct sampler *sampler)
{
	struct sampler_statistics statistics = sampler->bpf->bss->statistics;

	statistics.cost_ns += statistics.ticks * sampler->interrupt_ns;
	return statistics;
}

uint64_t sampler_interrupt_ns(const struct sampler *sampler)
{
	return sampler->interrupt_ns;
}

void sampler_end_at_exec(struct sampler *sampler)
{
	for (unsigned i = 0; i < sampler->source.event_count; i++)
		sampler->source.events[i].remove_on_exec = true;
}

/* Random, so that no periodic work keeps step with it. */
static uint64_t choose_period(const struct sampler *sampler)
{
	return sampler->bpf->bss->settings.wanted_period_ns / sampler->source.ns_per_event *
	       g_random_double_range(1 - PERIOD_JITTER, 1 + PERIOD_JITTER);
}

static bool open_thread(struct sample_events *events, pid_t thread, GError **error)
{
	struct sampler *sampler = events->sampler;
	int program = bpf_program__fd(program_for(sampler->bpf, sampler->source.is_hardware));

	for (unsigned i = 0; i < sampler->source.event_count; i++) {
		struct thread_event event = {.period = choose_period(sampler)};

		event.fd = sample_source_open(&sampler->source, i, thread, event.period);
		if (event.fd < 0)
			return errno == ESRCH || kernel_fail(error, "open a perf event");
		g_array_append_val(events->threads, event);
		sampler->event_count++;
		if (ioctl(event.fd, PERF_EVENT_IOC_SET_BPF, program) != 0)
			return kernel_fail(error, "attach the BPF sampler");
	}
	return true;
}

static struct sample_events *open_threads(struct sampler *sampler, GArray *threads, GError **error)
{
	owned(sample_events) events = g_rc_box_new(struct sample_events);

	*events = (struct sample_events){sampler, array_new(struct thread_event)};
	g_hash_table_add(sampler->all_events, events);
	array_for_each(pid_t, thread, threads) {
		if (!open_thread(events, *thread, error))
			return NULL;
	}
	return g_steal_pointer(&events);
}

static unsigned count_new_threads(pid_t pid, GArray *earlier)
{
	g_autoptr(GArray) threads = process_threads(pid);
	g_autoptr(GHashTable) added = g_hash_table_new(g_int_hash, g_int_equal);

	array_for_each(pid_t, thread, threads)
		g_hash_table_add(added, thread);
	array_for_each(pid_t, thread, earlier)
		g_hash_table_remove(added, thread);
	return g_hash_table_size(added);
}

/* A thread that starts meanwhile may or may not inherit an event, and two would count it twice. */
struct sample_events *sampler_open(struct sampler *sampler, pid_t pid, uint64_t *missed_threads,
				   GError **error)
{
	for (int attempt = 1;; attempt++) {
		g_autoptr(GArray) threads = process_threads(pid);
		owned(sample_events) events = open_threads(sampler, threads, error);
		unsigned new_threads = events ? count_new_threads(pid, threads) : 0;

		if (new_threads == 0 || attempt == OPEN_ATTEMPTS) {
			*missed_threads += new_threads;
			return g_steal_pointer(&events);
		}
	}
}

struct sample_events *sample_events_ref(struct sample_events *events)
{
	return g_rc_box_acquire(events);
}

static void sample_events_clear(void *data)
{
	struct sample_events *events = data;

	array_for_each(struct thread_event, event, events->threads)
		close(event->fd);
	events->sampler->event_count -= events->threads->len;
	g_hash_table_remove(events->sampler->all_events, events);
	g_array_unref(events->threads);
}

void sample_events_unref(struct sample_events *events)
{
	g_rc_box_release_full(events, sample_events_clear);
}

struct event_reading {
	uint64_t count, running_ns;
};

static void jitter_event(const struct sampler *sampler, struct thread_event *event,
			 struct event_reading *sum)
{
	struct event_reading reading;

	if (read(event->fd, &reading, sizeof(reading)) != sizeof(reading))
		return;
	sum->count += reading.count;
	sum->running_ns += reading.running_ns;
	if (reading.count - event->count_at_change < PERIODS_PER_CHANGE * event->period)
		return;
	event->count_at_change = reading.count;
	event->period = choose_period(sampler);
	(void)ioctl(event->fd, PERF_EVENT_IOC_PERIOD, &event->period);
}

static void jitter_all(struct sampler *sampler)
{
	struct event_reading sum = {0};
	GHashTableIter iterator;
	void *events;

	g_hash_table_iter_init(&iterator, sampler->all_events);
	while (g_hash_table_iter_next(&iterator, &events, NULL)) {
		array_for_each(struct thread_event, event,
			       ((struct sample_events *)events)->threads)
			jitter_event(sampler, event, &sum);
	}
	if (sampler->source.is_hardware && sum.count > 0)
		sampler->source.ns_per_event = (double)sum.running_ns / sum.count;
}

void sampler_adjust(struct sampler *sampler, double share)
{
	struct sampler_statistics now = sampler_statistics(sampler);
	uint64_t samples = now.samples - sampler->at_adjust.samples;

	if (samples > 0) {
		double remembered = MIN(sampler->remembered_samples, COST_MEMORY_SAMPLES);

		sampler->remembered_samples = remembered + samples;
		sampler->sample_ns = (sampler->sample_ns * remembered +
				      (now.cost_ns - sampler->at_adjust.cost_ns)) /
				     sampler->remembered_samples;
		sampler->at_adjust = now;
	}
	set_rate(sampler, share);
	if (now.ticks - sampler->ticks_at_jitter >= PERIODS_PER_CHANGE + sampler->event_count) {
		sampler->ticks_at_jitter = now.ticks;
		jitter_all(sampler);
	}
}
