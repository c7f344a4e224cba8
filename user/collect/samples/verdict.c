#include "collect/samples/verdict.h"

#include <inttypes.h>

#include "collect/samples/hardware_source.h"

/* An interrupt or a signal may spoil a record now and then. */
#define MOST_WRONG_SHARE 0.01

struct tally {
	uint64_t right, wrong, elsewhere;
	unsigned seen_branches; /* A bit for each. */
};

static bool is_in_known_code(uint64_t address)
{
	return address >= (uintptr_t)known_code && address < (uintptr_t)known_code_end;
}

/* A missing or misplaced branch shows as a wrong length of the run before the next one. */
static bool matches(const struct count_key *key, const struct branch_record *known)
{
	enum branch_kind kind = key->detail & DETAIL_KIND_MASK;

	return key->from == known->from && key->to == known->to &&
	       (kind == known->kind || kind == BRANCH_UNKNOWN) && key->detail & DETAIL_HAS_RUN &&
	       key->detail >> DETAIL_NUMBER_SHIFT == known->from - known->start;
}

static void add_slot(const struct count_slot *slot, void *data)
{
	struct tally *tally = data;

	if (slot->key.detail & DETAIL_SAMPLE)
		return;
	if (!is_in_known_code(slot->key.from) || !is_in_known_code(slot->key.to)) {
		tally->elsewhere += slot->count;
		return;
	}
	for (unsigned i = 0; i < KNOWN_BRANCHES; i++) {
		if (matches(&slot->key, &known_branches[i])) {
			tally->right += slot->count;
			tally->seen_branches |= 1U << i;
			return;
		}
	}
	tally->wrong += slot->count;
}

bool judge_known_records(struct drain *drain, const struct hardware_state *state,
			 const struct sampler_statistics *statistics, GError **error)
{
	struct tally tally = {.wrong = statistics->invalid_records};
	uint64_t empty = statistics->samples_without_records;

	tally.wrong += drain_run(drain, add_slot, &tally);
	if (state->stacks + empty < FEWEST_JUDGED_STACKS)
		return fail(error, "the CPU's counter hardly interrupts; stop other profilers "
				   "and have any hypervisor pass the PMU through");
	if (empty > state->stacks)
		return fail(error, "the CPU's samples come without branch records; have the "
				   "hypervisor pass them through");

	/* The code that calls known_code() is recorded too, but runs far less. */
	if (tally.elsewhere > tally.right)
		tally.wrong += tally.elsewhere;
	if (tally.wrong > MOST_WRONG_SHARE * tally.right ||
	    tally.seen_branches != (1U << KNOWN_BRANCHES) - 1)
		return fail(error,
			    "the CPU's branch records of known code are wrong (%" PRIu64
			    " of %" PRIu64
			    ", and %d of its %d branches seen); update the microcode, "
			    "kernel and any hypervisor",
			    tally.wrong, tally.wrong + tally.right,
			    __builtin_popcount(tally.seen_branches), KNOWN_BRANCHES);
	return true;
}
