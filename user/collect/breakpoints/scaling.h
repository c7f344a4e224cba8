/* The evidence for one recording's scale, and when there is enough of it for a profile. */
#pragma once

#include "collect/breakpoints/callees.h"

struct scaling;

struct scaling *scaling_new(void);
void scaling_free(struct scaling *scaling);

/* Those of the processes that run this executable. They last until the next drain at least. */
struct callees *scaling_callees(struct scaling *scaling, const struct image *executable);

/* Executions for each unit of weight, as far as is known; a guess at first. */
double scaling_estimate(const struct scaling *scaling);

/* Whether it is still worth a trial as often as the budget allows. */
bool scaling_is_young(const struct scaling *scaling);

void scaling_add_cost(struct scaling *scaling, unsigned hits, uint64_t cost_ns);
uint64_t scaling_cost_ns(const struct scaling *scaling);

/* After a drain, in which samples took `cost_share` of the time. */
void scaling_settle(struct scaling *scaling, double cost_share);

/* Moves the costs to the totals, and the evidence too unless it can wait for more. */
void scaling_take(struct scaling *scaling, bool can_wait, uint64_t *totals);
