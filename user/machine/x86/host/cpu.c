#include "collect/samples/cpu.h"

#include <x86intrin.h>

uint64_t cpu_cycles(void)
{
	return __rdtsc();
}

struct cpu_constants cpu_read_constants(void)
{
	return (struct cpu_constants){0};
}
