#include "collect/samples/samples.h"

#include "base/log.h"
#include "collect/kernel/kernel.h"
#include "collect/samples/cpu.h"
#include "collect/samples/cycles.h"
#include "collect/samples/hardware.h"
#include "collect/samples/rows.h"
#include "collect/samples/timers.h"
#include "sampler.skel.h"

#define SLOTS_PER_HALF (1 << 16)

struct sampler {
	struct shared_state *shared;
	struct sampler_bpf *bpf;
	struct drain drain;
	struct sample_source source;
	struct timer_kind timer;
	struct timers *timers;	   /* NULL while there is no process to sample. */
	struct hardware *hardware; /* Likewise, and NULL under look-ahead. */
	struct sampler_statistics at_tick, at_drain;
	bool has_warned, has_warned_of_hardware;
	struct cycle_line last_cycles;
};

static bool is_wanted(const struct capture_options *capture,
		      const struct recording_options *recording G_GNUC_UNUSED)
{
	return !capture->exact;
}

static bool load(struct sampler *sampler, GError **error)
{
	const struct capture_options *options = &sampler->shared->options;
	struct sampler_bpf *bpf = sampler->bpf = sampler_bpf__open();

	if (!bpf)
		return kernel_fail(error, "open the BPF sampler");
	bpf->rodata->wants_stacks = options->contexts;
	bpf->rodata->wants_accesses = options->heap_interval;
	bpf->rodata->page_size = getpagesize();
	bpf->bss->settings.cpu = cpu_read_constants();
	share_maps_with(sampler->shared, bpf->obj);
	drain_set_size(bpf, SLOTS_PER_HALF);
	bpf_program__set_autoload(bpf->progs.read_hardware, sampler->source.is_hardware);
	bpf_map__set_max_entries(bpf->maps.lookahead_states, libbpf_num_possible_cpus());
	if (sampler_bpf__load(bpf) != 0)
		return kernel_fail(error, "load the BPF sampler");
	return drain_init(&sampler->drain, bpf->maps.counts, &bpf->bss->count_control, error);
}

static uint64_t set_period(struct sampler *sampler)
{
	const struct sample_source *source = &sampler->source;
	struct sampler_settings *settings = &sampler->bpf->bss->settings;

	cycles_adjust(&settings->clock, &sampler->last_cycles);
	settings->interrupt_ns = cost_of_interrupt();
	settings->wanted_period_ns = budget_sampling_period_ns(
		sampler->shared->budget,
		settings->interrupt_ns +
			(source->is_hardware ? STACKS_PER_TICK * source->traits.interrupt_ns : 0));
	return settings->wanted_period_ns;
}

/* Falls back to look-ahead. Returns false if --source hardware forbids that. */
static bool give_up_hardware(struct sampler *sampler, const GError *cause)
{
	if (sampler->shared->options.source == SOURCE_HARDWARE)
		return false;
	log_warning("look-ahead is used from now on, since %s", cause->message);
	g_clear_pointer(&sampler->hardware, hardware_stop);
	sampler->source.is_hardware = false;
	budget_forget_tick_cost(sampler->shared->budget);
	return true;
}

static bool start_timers(struct sampler *sampler, GError **error)
{
	struct sampler_bpf *bpf = sampler->bpf;
	g_autoptr(GError) cause = NULL;

	if (sampler->source.is_hardware) {
		sampler->hardware =
			hardware_start(&sampler->source, bpf->progs.read_hardware,
				       &bpf->bss->hardware, set_period(sampler), &cause);
		if (!sampler->hardware && !give_up_hardware(sampler, cause))
			return fail(error, "%s", cause->message);
	}
	sampler->timers =
		timers_new(&sampler->timer, bpf->progs.look_ahead, set_period(sampler), error);
	if (!sampler->timers)
		g_clear_pointer(&sampler->hardware, hardware_stop);
	return sampler->timers;
}

static void stop_timers(struct sampler *sampler)
{
	g_clear_pointer(&sampler->timers, timers_free);
	g_clear_pointer(&sampler->hardware, hardware_stop);
}

static void sampler_free(void *self)
{
	struct sampler *sampler = self;

	stop_timers(sampler);
	drain_done(&sampler->drain);
	sampler_bpf__destroy(sampler->bpf);
	g_free(sampler);
}
DEFINE_OWNED(sampler, sampler_free)

static void *sampler_new(struct shared_state *shared, struct recording *recording G_GNUC_UNUSED,
			 GError **error)
{
	owned(sampler) sampler = g_new0(struct sampler, 1);
	/* Only look-ahead sees loads and stores. */
	enum source_choice choice =
		shared->options.heap_interval ? SOURCE_LOOK_AHEAD : shared->options.source;

	sampler->shared = shared;
	sampler->timer = (struct timer_kind){event_of_timer(0), 1};
	sampler->timer.event.exclude_idle = true;
	sampler->last_cycles = cycles_now();
	/* The timers are tried now, so that a refusal is found before anything has begun. */
	if (!sample_source_choose(choice, &sampler->source, error) || !load(sampler, error) ||
	    !start_timers(sampler, error))
		return NULL;
	stop_timers(sampler);
	return g_steal_pointer(&sampler);
}

/* Ticks interrupt every process of the machine, so there are none without a target. */
static void run_timers_if_needed(struct sampler *sampler)
{
	g_autoptr(GError) error = NULL;
	bool is_needed = false;

	pointers_for_each(const struct recording, recording, sampler->shared->recordings)
		is_needed |= recording->is_started && !recording->is_finishing &&
			     recording->live_members > 0;
	if (!is_needed) {
		stop_timers(sampler);
	} else if (!sampler->timers && !start_timers(sampler, &error) && !sampler->has_warned) {
		log_warning("no samples are taken for now: %s", error->message);
		sampler->has_warned = true;
	}
}

static void see_recording(void *self, struct recording *recording G_GNUC_UNUSED)
{
	run_timers_if_needed(self);
}

static void see_mappings(void *self, struct member *member G_GNUC_UNUSED)
{
	if (!((struct sampler *)self)->timers)
		run_timers_if_needed(self);
}

static void watch_hardware(struct sampler *sampler, uint64_t sampled_ns)
{
	struct sampler_statistics *statistics = &sampler->bpf->bss->statistics;
	uint64_t switching_ns = sampled_ns * hardware_switching_share(sampler->hardware);
	g_autoptr(GError) cause = NULL;

	/*
	 * This cost is reported but not charged to the budget, since fewer samples would not lessen
	 * it.
	 */
	__atomic_add_fetch(&statistics->cost_ns, switching_ns, __ATOMIC_RELAXED);
	sampler->at_tick.cost_ns += switching_ns;

	hardware_adjust(sampler->hardware, set_period(sampler));
	if (hardware_check(sampler->hardware, budget_switching_share(sampler->shared->budget),
			   &cause) ||
	    give_up_hardware(sampler, cause) || sampler->has_warned_of_hardware)
		return;
	log_warning("%s; --source auto would turn to look-ahead", cause->message);
	sampler->has_warned_of_hardware = true;
}

static void tick(void *self)
{
	struct sampler *sampler = self;
	const struct sampler_statistics now = sampler->bpf->bss->statistics;
	const struct sampler_statistics *before = &sampler->at_tick;
	uint64_t sampled_ns = now.sampled_ns - before->sampled_ns;

	budget_see_samples(sampler->shared->budget, now.ticks - before->ticks, sampled_ns,
			   now.cost_ns - before->cost_ns);
	sampler->at_tick = now;
	run_timers_if_needed(sampler);
	if (sampler->hardware)
		watch_hardware(sampler, sampled_ns);
	if (sampler->timers)
		timers_adjust(sampler->timers, set_period(sampler));
}

static bool is_filling(void *self)
{
	return drain_is_filling(&((struct sampler *)self)->drain);
}

static void drain(void *self)
{
	struct sampler *sampler = self;
	const struct sampler_statistics now = sampler->bpf->bss->statistics;

	samples_drain(sampler->shared, &sampler->drain, &sampler->at_drain, &now);
	sampler->at_drain = now;
}

static void complete(void *self, struct profile *profile)
{
	const struct sampler *sampler = self;

	samples_add_kernel_time(profile);
	samples_note_unsampled_time(profile, sampler->bpf->bss->settings.wanted_period_ns);
}

static void add_progress(void *self, struct recording *recording,
			 struct recording_progress *progress)
{
	const struct sampler *sampler = self;
	const struct sampler_statistics *now = &sampler->bpf->bss->statistics;
	const uint64_t *totals = recording->window->profile->totals;

	progress->samples += totals[TOTAL_LOOKAHEAD_SAMPLES] + totals[TOTAL_HARDWARE_SAMPLES];
	progress->cost_ns += totals[TOTAL_SAMPLING_COST_NS];
	/*
	 * Samples that are not yet drained could belong to any recording, so they are added only if
	 * there is just one.
	 */
	if (sampler->shared->recordings->len == 1) {
		progress->samples += now->samples - sampler->at_drain.samples;
		progress->cost_ns += now->cost_ns - sampler->at_drain.cost_ns;
	}
}

const struct collector_ops samples_collector = {
	.is_shared = true,
	.is_wanted = is_wanted,
	.open = sampler_new,
	.close = sampler_free,
	.tick = tick,
	.is_filling = is_filling,
	.drain = drain,
	.resume = see_recording,
	.stop = see_recording,
	.complete = complete,
	.add_progress = add_progress,
	.see_mappings = see_mappings,
};
