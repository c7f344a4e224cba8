/* What the kernel's share of a probe hit costs here, measured on bpfprof itself. */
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

/* Of a hit on the instruction there. */
uint32_t cost_of_hit(const struct hit_costs *costs, struct binary *binary, uint64_t address);

/* Puts the program on both of the specimens below. NULL if the kernel refuses. */
struct probe_link *specimens_probe(int program);

/* In machine/NAME/host/specimens.c: each begins with an instruction of its kind, and returns. */
void specimen_emulated(void);
void specimen_stepped(void);
