/*
 * The overhead budget: the CPU time that a capture may take from its targets. Collectors report
 * what they have spent, and ask what they may spend. Samples get whatever the others have not
 * claimed.
 */
#pragma once

#include "base/array.h"

#define DEFAULT_OVERHEAD 0.01
#define LOWEST_OVERHEAD 0.001
#define HIGHEST_OVERHEAD 0.2
/* For --heap alone: its probes have no limit, and all else has the default budget. */
#define UNLIMITED_OVERHEAD 1.0

struct budget;

struct budget *budget_new(double overhead);
void budget_free(struct budget *budget);
void budget_set_overhead(struct budget *budget, double overhead);

/*
 * Reports `ticks` timer interrupts of the targets, which stand for `sampled_ns` of their CPU time
 * and cost them `cost_ns`.
 */
void budget_see_samples(struct budget *budget, uint64_t ticks, uint64_t sampled_ns,
			uint64_t cost_ns);

/*
 * The sampling period for each CPU. An interrupt takes `interrupt_ns` from any process, profiled or
 * not.
 */
uint64_t budget_sampling_period_ns(const struct budget *budget, uint64_t interrupt_ns);

/*
 * Call it when the source of samples changes, since the measured cost of a sample no longer holds.
 */
void budget_forget_tick_cost(struct budget *budget);

/* The share of a CPU's time that branch hardware may take at context switches. */
double budget_switching_share(const struct budget *budget);

/* The sums of what budget_see_samples() was told. */
uint64_t budget_sampled_ns(const struct budget *budget);
uint64_t budget_sampling_cost_ns(const struct budget *budget);

/*
 * Limits how often /proc is read. That takes bpfprof's own time, and a JIT compiler can make it
 * necessary at every sample.
 */
bool budget_allows_scan(struct budget *budget);
void budget_pay_for_scan(struct budget *budget, uint64_t cost_ns);

/* The shortest interval at which checkpoints that take `cost_ns` of our own time fit the budget. */
uint64_t budget_checkpoint_interval_ns(double overhead, uint64_t cost_ns);

enum spender {
	SPENDER_BREAKPOINTS,
	SPENDER_PROBES,
	SPENDER_HEAP,
	SPENDER_COUNT
};

/* How much a spender needs, which decides its share of the budget. */
enum need {
	NEED_NOTHING,
	NEED_LITTLE,
	NEED_MUCH,
};

enum standing {
	STANDING_OVERDRAWN, /* The spender must cut its cost at once. */
	STANDING_SHORT,
	STANDING_SOUND,
	STANDING_AMPLE, /* There is room to begin something new. */
};

/* A spender's credit, which grows with the CPU time of its targets. */
struct account;

/* It begins with NEED_MUCH. */
struct account *account_open(struct budget *budget, enum spender spender, uint64_t cpu_ns);
void account_close(struct account *account);
/* Resets the credit and the need, for a new window. */
void account_start_afresh(struct account *account);
void account_set_need(struct account *account, enum need need);

/* Both are running totals: of the targets' CPU time, and of what hits have cost. */
void account_settle(struct account *account, uint64_t cpu_ns, uint64_t hit_cost_ns);

/* For a cost other than that of hits. */
void account_pay(struct account *account, uint64_t cost_ns);
bool account_can_pay(const struct account *account, uint64_t cost_ns);

enum standing account_standing(const struct account *account);

/* What hits may cost from now on, before the circuit breaker must stop them. */
uint64_t account_allowance_ns(const struct account *account);

/* The --overhead at which the spender could take this share of the CPU time. */
double overhead_for_share(enum spender spender, double share);
