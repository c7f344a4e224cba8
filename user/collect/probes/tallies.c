#include "collect/probes/tallies.h"

#include "collect/plan/plan.h"

void context_tallies_init(struct table *table)
{
	table_init(table, sizeof(struct context_tally),
		   offsetof(struct context_tally, hits) / sizeof(uint64_t));
}

void tallies_done(struct tallies *tallies)
{
	table_done(&tallies->hits);
	table_done(&tallies->endings);
	table_done(&tallies->in_context);
}

void tallies_reset(struct tallies *tallies)
{
	tallies_done(tallies);
	tallies_init(&tallies->hits);
	tallies_init(&tallies->endings);
	context_tallies_init(&tallies->in_context);
}

static location_t locate(const struct tallying *tallying, uint64_t space, uint64_t address)
{
	struct window *window = tallying->recording->window;
	const struct member *member = member_by_space(tallying->recording->shared, space);

	if (address & ADDRESS_IN_FILE)
		return location_make(window_module(window, tallying->image),
				     address & ~ADDRESS_IN_FILE);
	return window_locate(window, member_find(member, space, address), address);
}

static void add_in_context(struct tallies *tallies, const struct count_slot *slot,
			   const struct tally *tally)
{
	bool is_ending = slot->key.detail & DETAIL_ENDING;

	table_add(&tallies->in_context,
		  &(struct context_tally){
			  .context = slot->key.from,
			  .site = tally->site,
			  .destination = tally->destination,
			  .hits = is_ending ? 0 : slot->count,
			  .starts = slot->key.detail & DETAIL_STARTING ? slot->count : 0,
			  .endings = is_ending ? slot->count : 0,
		  });
}

void tallies_add(const struct count_slot *slot, void *data)
{
	const struct tallying *tallying = data;
	struct tallies *tallies = tallying->tallies;
	const struct count_key *key = &slot->key;

	if (key->detail & DETAIL_CONTEXT) {
		exact_contexts_add(tallying->contexts, slot);
		return;
	}

	struct tally tally = {
		.site = cookie_site(key->detail), .destination = key->to, .count = slot->count};
	unsigned flags = tallying->probes[tally.site].site.flags;
	if (flags & SITE_OPERAND)
		tally.destination = locate(tallying, key->space, key->to);
	if (key->detail & DETAIL_IN_CONTEXT) {
		add_in_context(tallies, slot, &tally);
		return;
	}
	if (flags & SITE_RETURN_ADDRESS)
		tally.return_address = locate(tallying, key->space, key->from);
	table_add(key->detail & DETAIL_ENDING ? &tallies->endings : &tallies->hits, &tally);
}
