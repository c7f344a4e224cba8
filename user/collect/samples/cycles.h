/*
 * BPF cannot read the CPU's cycle counter, so this keeps measuring how it follows the kernel's
 * clock.
 */
#pragma once

#include "cycle_clock.h"

/* A reading of both clocks, with no rate. */
struct cycle_line cycles_now(void);

/* Takes a new reading, fits the clock to it and to *last, and then stores it in *last. */
void cycles_adjust(struct cycle_clock *clock, struct cycle_line *last);
