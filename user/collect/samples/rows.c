#include "collect/samples/rows.h"

#include <math.h>

#include "binary/instruction.h"
#include "collect/member.h"
#include "collect/probes/prober.h"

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

static void add_sample(struct member *member, const struct count_slot *slot)
{
	struct recording *recording = member->recording;
	struct profile *profile = recording->window->profile;
	const struct mapping *mapping = member_find(member, slot->key.space, slot->key.from);
	uint64_t stop = slot->key.detail >> DETAIL_NUMBER_SHIFT;

	/* BPF does not notice new code that is also writable, as a JIT compiler's may be. */
	member->needs_scan |= !mapping;
	table_add(&profile->sampled_times,
		  &(struct sampled_time){window_locate(recording->window, mapping, slot->key.from),
					 slot->count, slot->weight});
	recording->drained_samples += slot->count;
	if (sampler_source(recording->capture->sampler)->is_hardware) {
		profile->totals[TOTAL_HARDWARE_SAMPLES] += slot->count;
	} else {
		profile->totals[TOTAL_LOOKAHEAD_SAMPLES] += slot->count;
		profile->stops[MIN(stop, STOP_REASON_COUNT - 1)] += slot->count;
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

	if (kind == BRANCH_UNKNOWN && (kind = decode_kind(source, key->from)) == BRANCH_NONE) {
		profile->losses[LOSS_INVALID_RECORD] += slot->count;
		return;
	}
	if (from && key->detail & DETAIL_HAS_RUN && run_length <= key->from - source->start)
		table_add(&profile->sampled_runs, &(struct sampled_run){from - run_length, from,
									slot->count, slot->weight});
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
	};
	profile->totals[TOTAL_BRANCH_RECORDS] += slot->count;
	if (!branch.from || !branch.to)
		profile->losses[LOSS_UNMAPPED] += slot->count;
	if (branch.from || branch.to)
		table_add(&profile->sampled_branches, &branch);
	if (target && member->recording->prober)
		prober_see_branch(member->recording->prober, target->image, &branch);
}

static void add_slot(const struct count_slot *slot, void *capture)
{
	struct member *member = capture_member(capture, slot->key.space);

	if (member && slot->key.detail & DETAIL_SAMPLE)
		add_sample(member, slot);
	else if (member)
		add_record(member, slot);
}

void samples_drain(struct capture *capture)
{
	const struct sampler_statistics before = capture->at_drain;
	const struct sampler_statistics now = sampler_statistics(capture->sampler);
	uint64_t lost = drain_run(sampler_drain(capture->sampler), add_slot, capture);
	uint64_t samples = 0;

	capture->at_drain = now;
	pointers_for_each(struct recording, recording, capture->recordings)
		samples += recording->drained_samples;
	pointers_for_each(struct recording, recording, capture->recordings) {
		struct profile *profile = recording->window->profile;
		double part = samples ? (double)recording->drained_samples / samples
				      : 1.0 / capture->recordings->len;

#define PART_OF(field) (uint64_t) ceil(part *(now.field - before.field))
		profile->totals[TOTAL_INSTRUCTIONS] += PART_OF(instructions);
		profile->totals[TOTAL_SAMPLING_COST_NS] += PART_OF(cost_ns);
		profile->totals[TOTAL_INTERRUPT_COST_NS] +=
			PART_OF(ticks) * sampler_interrupt_ns(capture->sampler);
		profile->losses[LOSS_INVALID_RECORD] += PART_OF(invalid_records);
		profile->losses[LOSS_NO_RECORDS] += PART_OF(samples_without_records);
#undef PART_OF
		profile->losses[LOSS_BRANCH_MAP_FULL] += ceil(part * lost);
		recording->drained_samples = 0;
	}
}
