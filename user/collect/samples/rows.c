#include "collect/samples/rows.h"

#include <math.h>

#include "base/units.h"
#include "binary/instruction.h"
#include "collect/core/collector.h"

/* Samples must fall short of the CPU time by more than both of these to make a loss. */
#define UNSAMPLED_SHARE 0.2
#define UNSAMPLED_DEVIATIONS 5

struct draining {
	struct shared_state *shared;
	GHashTable *sampled_ns; /* By recording. */
	uint64_t all_sampled_ns;
};

/* AMD's BRS does not say what kind of branch it saw, but the code does. */
static enum branch_kind decode_kind(const struct mapping *mapping, uint64_t address)
{
	static const enum branch_kind kinds[TRANSFER_TRAP + 1] = {
		[TRANSFER_CONDITIONAL] = BRANCH_CONDITIONAL,	 [TRANSFER_JUMP] = BRANCH_JUMP,
		[TRANSFER_INDIRECT_JUMP] = BRANCH_INDIRECT_JUMP, [TRANSFER_CALL] = BRANCH_CALL,
		[TRANSFER_INDIRECT_CALL] = BRANCH_INDIRECT_CALL, [TRANSFER_RETURN] = BRANCH_RETURN,
	};
	struct instruction instruction;

	if (!mapping || !mapping->image->binary ||
	    !instruction_decode(mapping->image->binary, address - mapping->bias, &instruction))
		return BRANCH_UNKNOWN;
	return kinds[instruction.transfer];
}

static uint64_t sampled_ns_of(const struct draining *draining, const struct recording *recording)
{
	return GPOINTER_TO_SIZE(g_hash_table_lookup(draining->sampled_ns, recording));
}

static void add_short_traces(struct profile *profile, const struct sampled_time *time,
			     uint64_t stop)
{
	if (stop == STOP_SYSTEM_CALL)
		table_add(&profile->short_traces,
			  &(struct short_traces){time->at, time->samples, 0});
	else if (stop != STOP_LENGTH)
		table_add(&profile->short_traces,
			  &(struct short_traces){time->at, 0, time->samples});
}

static void add_sample(struct draining *draining, struct member *member,
		       const struct count_slot *slot)
{
	struct recording *recording = member->recording;
	struct profile *profile = recording->window->profile;
	const struct mapping *mapping = member_find(member, slot->key.space, slot->key.from);
	const struct sampled_time time = {window_locate(recording->window, mapping, slot->key.from),
					  slot->count, slot->weight};
	uint64_t stop = slot->key.detail >> DETAIL_NUMBER_SHIFT;

	/* BPF does not notice new code that is also writable, as a JIT compiler's may be. */
	member->needs_scan |= !mapping;
	draining->all_sampled_ns += time.ns;
	g_hash_table_insert(draining->sampled_ns, recording,
			    GSIZE_TO_POINTER(sampled_ns_of(draining, recording) + time.ns));
	collectors_call(recording->collectors, see_time, member, time.ns);
	if (slot->key.detail & DETAIL_IN_KERNEL) {
		table_add(&profile->kernel_times, &time);
		return;
	}
	table_add(&profile->sampled_times, &time);
	if (!location_module(time.at))
		profile->losses[LOSS_UNMAPPED_SAMPLE] += slot->count;
	if (!(slot->key.detail & DETAIL_UNTRACED)) {
		profile->totals[TOTAL_LOOKAHEAD_SAMPLES] += slot->count;
		profile->stops[MIN(stop, STOP_REASON_COUNT - 1)] += slot->count;
		add_short_traces(profile, &time, stop);
	}
}

static void add_record(const struct member *member, const struct count_slot *slot)
{
	const struct count_key *key = &slot->key;
	struct window *window = member->recording->window;
	struct profile *profile = window->profile;
	const struct mapping *source = member_find(member, key->space, key->from);
	location_t from = window_locate(window, source, key->from);
	uint64_t run_length = key->detail >> DETAIL_NUMBER_SHIFT;
	enum branch_kind kind = key->detail & DETAIL_KIND_MASK;

	/* The branch into a veneer already counts as one to the veneer's target. */
	if (from && location_address(from) != key->from - source->bias)
		return;
	if (kind == BRANCH_UNKNOWN && (kind = decode_kind(source, key->from)) == BRANCH_NONE) {
		profile->losses[LOSS_INVALID_RECORD] += slot->count;
		return;
	}
	if (from && key->detail & DETAIL_HAS_RUN && run_length <= key->from - source->start)
		table_add(&profile->sampled_runs,
			  &(struct sampled_run){from - run_length, from, slot->count, slot->weight,
						slot->samples});
	if (kind == BRANCH_NONE)
		return;

	const struct mapping *target = member_find(member, key->space, key->to);
	const struct sampled_branch branch = {
		.from = from,
		.to = window_locate(window, target, key->to),
		.kind = kind,
		.records = slot->count,
		.weight = slot->weight,
		.mispredicted_weight = key->detail & DETAIL_MISPREDICTED ? slot->weight : 0,
		.samples = slot->samples,
	};
	profile->totals[TOTAL_BRANCH_RECORDS] += slot->count;
	if (!branch.from || !branch.to)
		profile->losses[LOSS_UNMAPPED] += slot->count;
	if (branch.from || branch.to)
		table_add(&profile->sampled_branches, &branch);
	if (target && target->image->binary)
		collectors_call(member->recording->collectors, see_branch, member, target->image,
				&branch);
}

static void add_reading(const struct member *member, const struct count_slot *slot)
{
	struct window *window = member->recording->window;
	struct counter_reading row = {
		.at = window_locate(window, member_find(member, slot->key.space, slot->key.from),
				    slot->key.from),
	};

	if (slot->key.to == COUNTER_FOUND) {
		row.counters = slot->weight;
	} else if (slot->key.to == COUNTER_WEIGHT) {
		row.weight = slot->weight;
	} else {
		row.rise = slot->weight;
		row.readings = slot->count;
	}
	if (!row.at)
		return;
	table_add(&window->profile->counter_readings, &row);
	collectors_call(member->recording->collectors, see_reading, member, &row);
}

static void add_slot(const struct count_slot *slot, void *data)
{
	struct draining *draining = data;
	struct member *member = await_member_by_space(draining->shared, slot->key.space);

	if (!member)
		return;
	if (slot->key.detail == DETAIL_COUNTER)
		add_reading(member, slot);
	else if (!(slot->key.detail & DETAIL_SAMPLE))
		add_record(member, slot);
	else if (slot->key.detail & DETAIL_OF_STACK)
		member->recording->window->profile->totals[TOTAL_HARDWARE_SAMPLES] += slot->count;
	else
		add_sample(draining, member, slot);
}

void samples_drain(struct shared_state *shared, struct drain *drain,
		   const struct sampler_statistics *before, const struct sampler_statistics *now)
{
	g_autoptr(GHashTable) sampled_ns = g_hash_table_new(NULL, NULL);
	struct draining draining = {shared, sampled_ns, 0};
	uint64_t lost = drain_run(drain, add_slot, &draining);

	pointers_for_each(struct recording, recording, shared->recordings) {
		struct profile *profile = recording->window->profile;
		double part = draining.all_sampled_ns
				      ? (double)sampled_ns_of(&draining, recording) /
						draining.all_sampled_ns
				      : 1.0 / shared->recordings->len;

#define PART_OF(field) (uint64_t) ceil(part *(now->field - before->field))
		profile->totals[TOTAL_INSTRUCTIONS] += PART_OF(instructions);
		profile->totals[TOTAL_SAMPLING_COST_NS] += PART_OF(cost_ns);
		profile->totals[TOTAL_INTERRUPT_COST_NS] += PART_OF(interrupt_cost_ns);
		profile->losses[LOSS_INVALID_RECORD] += PART_OF(invalid_records);
		profile->losses[LOSS_NO_RECORDS] += PART_OF(samples_without_records);
#undef PART_OF
		profile->losses[LOSS_BRANCH_MAP_FULL] += ceil(part * lost);
	}
}

static double sum_ns(const struct table *times)
{
	double ns = 0;

	table_for_each(const struct sampled_time, time, times)
		ns += time->ns;
	return ns;
}

void samples_add_kernel_time(struct profile *profile)
{
	double kernel_ns = sum_ns(&profile->kernel_times);
	double all_ns = kernel_ns + sum_ns(&profile->sampled_times);
	uint64_t *totals = profile->totals;

	if (all_ns == 0)
		return;
	totals[TOTAL_KERNEL_SAMPLED_CPU_NS] = totals[TOTAL_CPU_NS];
	totals[TOTAL_KERNEL_NS] = totals[TOTAL_CPU_NS] * (kernel_ns / all_ns);
}

void samples_note_unsampled_time(struct profile *profile, uint64_t period_ns)
{
	double cpu_ns = profile->totals[TOTAL_CPU_NS];
	double missing_ns =
		cpu_ns - sum_ns(&profile->sampled_times) - sum_ns(&profile->kernel_times);
	/*
	 * A target that runs in short spells meets ticks at random, so their number has a Poisson
	 * error.
	 */
	double deviation_ns = sqrt(cpu_ns * period_ns);

	if (missing_ns > MAX(UNSAMPLED_SHARE * cpu_ns, UNSAMPLED_DEVIATIONS * deviation_ns))
		profile->losses[LOSS_UNSAMPLED_MS] = missing_ns / NS_PER_MS;
}
