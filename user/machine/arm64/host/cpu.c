#include "collect/samples/cpu.h"

uint64_t cpu_cycles(void)
{
	uint64_t cycles;

	/* Without the barrier, the CPU may read the counter ahead of earlier instructions. */
	__asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(cycles)::"memory");
	return cycles;
}

struct cpu_constants cpu_read_constants(void)
{
	struct cpu_constants constants;

	__asm__("mrs %0, cntfrq_el0" : "=r"(constants.clock_frequency));
	__asm__("mrs %0, dczid_el0" : "=r"(constants.zero_block_id));
	return constants;
}
