#include "collect/core/budget.h"

#include "base/units.h"

/*
 * All shares are fractions of the budget. Only this much is handed out; the rest covers costs that
 * cannot be timed.
 */
#define PLANNED_SHARE 0.86

/* The most that timer interrupts may take from a process that is not profiled. */
#define BYSTANDER_SHARE (1.0 / 6)

/* What branch hardware may cost at context switches, on top of the two shares above. */
#define SWITCHING_SHARE 0.1

/* What reading /proc may take of our own time. At the default budget, this is 0.1% of a core. */
#define SCAN_SHARE 0.1
#define FREE_SCANS_NS (50 * NS_PER_MS)

/* What checkpoints may take of our own time. At the default budget, this is 0.15% of a core. */
#define CHECKPOINT_SHARE 0.15

/* A guess at the cost of a sample, used until some have been timed. */
#define FIRST_TICK_COST_NS 200000
#define REMEMBERED_TICKS 64
#define SHORTEST_PERIOD_NS (100 * NS_PER_US)
#define LONGEST_PERIOD_NS (2 * NS_PER_SECOND)

/* The times are for the default budget. They grow with a larger one. */
static const struct terms {
	double shares[NEED_MUCH + 1];
	double first_credit_ms, most_credit_ms, reserve_ms, most_debt_ms;
} all_terms[SPENDER_COUNT] = {
	[SPENDER_BREAKPOINTS] = {{0, 0.03, 0.20}, 3, 5, 0, 0},
	[SPENDER_PROBES] = {{0, 0.03, 0.12}, 2.5, 10, 1, 3},
	[SPENDER_HEAP] = {{0, 0.45, 0.45}, 0, 100, 0, 10},
};

struct budget {
	double overhead;
	GPtrArray *accounts;
	double tick_cost_ns, remembered_ticks;
	uint64_t sampled_ns, sampling_cost_ns;
	uint64_t started_ns, scan_cost_ns, last_scan_ns;
};

struct account {
	struct budget *budget;
	enum spender spender;
	enum need need;
	double credit_ns;
	uint64_t cpu_ns, hit_cost_ns; /* As last settled. */
};

struct budget *budget_new(double overhead)
{
	struct budget *budget = g_new(struct budget, 1);

	*budget = (struct budget){
		.accounts = g_ptr_array_new(),
		.started_ns = clock_ns(CLOCK_MONOTONIC),
	};
	budget_forget_tick_cost(budget);
	budget_set_overhead(budget, overhead);
	return budget;
}

void budget_free(struct budget *budget)
{
	g_ptr_array_unref(budget->accounts);
	g_free(budget);
}

void budget_set_overhead(struct budget *budget, double overhead)
{
	budget->overhead = overhead > HIGHEST_OVERHEAD ? DEFAULT_OVERHEAD : overhead;
}

void budget_see_samples(struct budget *budget, uint64_t ticks, uint64_t sampled_ns,
			uint64_t cost_ns)
{
	double remembered = MIN(budget->remembered_ticks, REMEMBERED_TICKS);

	budget->remembered_ticks = remembered + ticks;
	budget->tick_cost_ns =
		(budget->tick_cost_ns * remembered + cost_ns) / budget->remembered_ticks;
	budget->sampled_ns += sampled_ns;
	budget->sampling_cost_ns += cost_ns;
}

static double share_of(const struct account *account)
{
	return all_terms[account->spender].shares[account->need];
}

/*
 * Samples get what the other spenders leave. The accounts of one spender belong to different
 * targets, so only the largest of them counts.
 */
static double sampling_share(const struct budget *budget)
{
	double claims[SPENDER_COUNT] = {0}, share = PLANNED_SHARE;

	pointers_for_each(const struct account, account, budget->accounts)
		claims[account->spender] = MAX(claims[account->spender], share_of(account));
	for (size_t i = 0; i < SPENDER_COUNT; i++)
		share -= claims[i];
	return share;
}

uint64_t budget_sampling_period_ns(const struct budget *budget, uint64_t interrupt_ns)
{
	double for_targets = budget->tick_cost_ns / (sampling_share(budget) * budget->overhead);
	double for_bystanders = interrupt_ns / (BYSTANDER_SHARE * budget->overhead);

	return CLAMP(MAX(for_targets, for_bystanders), SHORTEST_PERIOD_NS, LONGEST_PERIOD_NS);
}

void budget_forget_tick_cost(struct budget *budget)
{
	budget->tick_cost_ns = FIRST_TICK_COST_NS;
	budget->remembered_ticks = 1;
}

double budget_switching_share(const struct budget *budget)
{
	return SWITCHING_SHARE * budget->overhead;
}

uint64_t budget_sampled_ns(const struct budget *budget)
{
	return budget->sampled_ns;
}

uint64_t budget_sampling_cost_ns(const struct budget *budget)
{
	return budget->sampling_cost_ns;
}

bool budget_allows_scan(struct budget *budget)
{
	uint64_t elapsed_ns = clock_ns(CLOCK_MONOTONIC) - budget->started_ns;
	uint64_t earned_ns = elapsed_ns * budget->overhead * SCAN_SHARE;

	budget->scan_cost_ns = MAX(budget->scan_cost_ns, earned_ns);
	return budget->scan_cost_ns < earned_ns + FREE_SCANS_NS;
}

/*
 * A scan is charged no more than the previous one cost, so that one slow scan, such as one that
 * hashes a file without a build id, does not delay the next.
 */
void budget_pay_for_scan(struct budget *budget, uint64_t cost_ns)
{
	budget->scan_cost_ns += MIN(cost_ns, budget->last_scan_ns);
	budget->last_scan_ns = cost_ns;
}

/* A budget below the default is meant to spare the target, which pays nothing for a checkpoint. */
uint64_t budget_checkpoint_interval_ns(double overhead, uint64_t cost_ns)
{
	double budget =
		overhead > HIGHEST_OVERHEAD ? DEFAULT_OVERHEAD : MAX(overhead, DEFAULT_OVERHEAD);

	return saturating_round(cost_ns / (CHECKPOINT_SHARE * budget));
}

static double term_ns(const struct account *account, double ms)
{
	return ms * NS_PER_MS * MAX(account->budget->overhead / DEFAULT_OVERHEAD, 1);
}

struct account *account_open(struct budget *budget, enum spender spender, uint64_t cpu_ns)
{
	struct account *account = g_new(struct account, 1);

	*account = (struct account){.budget = budget, .spender = spender, .cpu_ns = cpu_ns};
	account_start_afresh(account);
	g_ptr_array_add(budget->accounts, account);
	return account;
}

void account_close(struct account *account)
{
	g_ptr_array_remove_fast(account->budget->accounts, account);
	g_free(account);
}

void account_start_afresh(struct account *account)
{
	account->need = NEED_MUCH;
	account->credit_ns = all_terms[account->spender].first_credit_ms * NS_PER_MS *
			     account->budget->overhead / DEFAULT_OVERHEAD;
}

void account_set_need(struct account *account, enum need need)
{
	account->need = need;
}

void account_settle(struct account *account, uint64_t cpu_ns, uint64_t hit_cost_ns)
{
	double most_ns = term_ns(account, all_terms[account->spender].most_credit_ms);
	double earned_ns =
		(cpu_ns - account->cpu_ns) * account->budget->overhead * share_of(account);

	account->credit_ns += earned_ns - (hit_cost_ns - account->hit_cost_ns);
	account->credit_ns = MIN(account->credit_ns, most_ns);
	account->cpu_ns = cpu_ns;
	account->hit_cost_ns = hit_cost_ns;
}

void account_pay(struct account *account, uint64_t cost_ns)
{
	account->credit_ns -= cost_ns;
}

bool account_can_pay(const struct account *account, uint64_t cost_ns)
{
	return account->credit_ns >= cost_ns;
}

enum standing account_standing(const struct account *account)
{
	const struct terms *terms = &all_terms[account->spender];
	double reserve_ns = terms->reserve_ms * NS_PER_MS;

	if (account->credit_ns >= 2 * reserve_ns)
		return STANDING_AMPLE;
	if (account->credit_ns >= reserve_ns)
		return STANDING_SOUND;
	return account->credit_ns >= -term_ns(account, terms->most_debt_ms) ? STANDING_SHORT
									    : STANDING_OVERDRAWN;
}

/*
 * The allowance has room for twice the largest debt, so that the collector normally cuts back by
 * itself before the circuit breaker trips.
 */
uint64_t account_allowance_ns(const struct account *account)
{
	double debt_ns = term_ns(account, all_terms[account->spender].most_debt_ms);

	return MAX(account->credit_ns + 2 * debt_ns, 0);
}

double overhead_for_share(enum spender spender, double share)
{
	double overhead = share / all_terms[spender].shares[NEED_MUCH];

	return overhead > HIGHEST_OVERHEAD ? UNLIMITED_OVERHEAD : overhead;
}
