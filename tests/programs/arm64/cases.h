/* What tests/tools/arm64/lookahead_random.c and run_cases.c share, in a file that both map. */
#pragma once

#include <stdint.h>

/* The code of a case has a page of its own, far from all other code. Its data follows. */
#define CASE_CODE 0x3000000000ULL
#define CASE_DATA (CASE_CODE + 0x10000)
#define CASE_DATA_SIZE 1024
#define CASES_IN_FILE 2000

#define CPU_VECTOR_SIZE 64

struct cpu {
	uint64_t x[32]; /* The last is sp. */
	uint64_t pc, pstate;
};

struct machine_state {
	struct cpu cpu;
	uint64_t fpcr;
	uint64_t z[32][CPU_VECTOR_SIZE / 8];
	uint64_t p[16];
	uint64_t data[CASE_DATA_SIZE / 8];
};

struct instruction_case {
	uint32_t code[2]; /* The first prepares for the second, and is mostly a nop. */
	struct machine_state before, after;
};
