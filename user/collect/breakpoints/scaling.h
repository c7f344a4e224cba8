/*
 * How well one recording's instruction rate is known so far, and so whether more trials are worth
 * their cost.
 */
#pragma once

#include "collect/breakpoints/callees.h"

struct scaling;

struct scaling *scaling_new(void);
void scaling_free(struct scaling *scaling);

/* The callees of the processes that run this executable. They stay valid until the next drain. */
struct callees *scaling_callees(struct scaling *scaling, const struct image *executable);

/* Executions for each unit of weight, to plan trials by; a guess at first. */
double scaling_estimate(const struct scaling *scaling);

/* Whether the rate is still so uncertain that trials should come as often as the budget allows. */
bool scaling_is_uncertain(const struct scaling *scaling);

void scaling_see_reading(struct scaling *scaling, const struct counter_reading *reading);

void scaling_add_cost(struct scaling *scaling, unsigned hits, uint64_t cost_ns);
uint64_t scaling_cost_ns(const struct scaling *scaling);

/* After a drain, in which samples took `cost_share` of the time. Adds the trials to the window. */
void scaling_settle(struct scaling *scaling, double cost_share, struct window *window);

void scaling_peek_costs(const struct scaling *scaling, uint64_t *totals);
void scaling_take_costs(struct scaling *scaling, uint64_t *totals);
