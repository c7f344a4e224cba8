/* Picks out the calls among all the branches of a profile. */
#pragma once

#include "report/node.h"

/* The calls and tail calls from one instruction to one function. */
struct call {
	struct node *caller, *callee;
	uint64_t site; /* 0 if it is not known. */
	bool is_indirect;
	bool is_entry; /* It lands on the callee's first byte. */
	struct tally tally;
};

/* Returns an array of struct call, sorted by caller, callee and site. */
GArray *calls_collect(const struct nodes *nodes, const struct rates *rates);
