/* Works out entries, callers and external entries from the hits on entries and tail jumps. */
#pragma once

#include "collect/plan/sites.h"

/* Fills in a row for each planned function; those not counted get no location. */
void solve_calls(const struct solution *solution, struct counted_function *rows);
