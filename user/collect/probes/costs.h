/* What a probe hit costs in this machine's kernel, measured on bpfprof itself. */
#pragma once

#include "base/array.h"
#include "binary/binary.h"
#include "collect/probes/link.h"

struct hit_costs {
	uint32_t emulated_ns, stepped_ns;
	bool is_measured;
};

/* `program` is the loaded uprobe program. Measured once; later calls give the same answer. */
struct hit_costs cost_of_hits(int program);

/* The cost of a hit on the instruction at that address. */
uint32_t cost_of_hit(const struct hit_costs *costs, struct binary *binary, uint64_t address);

/* Attaches the program to the two functions below. NULL if the kernel refuses. */
struct probe_link *probe_dummy_functions(int program);

/*
 * Functions to time probes on, in machine/NAME/host/dummy_functions.c. The kernel emulates the
 * first instruction of one, and single-steps that of the other.
 */
void dummy_emulated(void);
void dummy_stepped(void);
