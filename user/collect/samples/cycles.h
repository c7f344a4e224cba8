/* Keeps a struct cycle_clock true. */
#pragma once

#include "cycle_clock.h"

/* A reading of both clocks, with no rate. */
struct cycle_line cycles_now(void);

/* Draws the clock's line from an earlier reading through a new one, which it leaves in *last. */
void cycles_adjust(struct cycle_clock *clock, struct cycle_line *last);
