/* What BPF cannot read from the CPU. Each machine's host/ folder implements this. */
#pragma once

#include <stdint.h>

#include "sampling.h"

/* The counter that the vDSO's clock reads. It ticks at a fixed rate. */
uint64_t cpu_cycles(void);

struct cpu_constants cpu_read_constants(void);
