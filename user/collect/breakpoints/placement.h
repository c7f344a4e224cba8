/* Where the breakpoints go that count the entries of a function. */
#pragma once

#include "binary/binary.h"

struct placement {
	uint64_t counter; /* It runs once for each entry. */
	uint64_t next; /* The instruction that always follows it, for a timing breakpoint; or 0. */
};

/* Both addresses are the file's. False if the function has no suitable instruction. */
bool placement_find(struct binary *binary, uint64_t entry, struct placement *placement);
