/* Carrying a profile over from the build that it was taken of to a later one. */
#pragma once

#include "binary/binary.h"

/* Shares of the instructions that the profile shows running. */
struct carried_shares {
	double unchanged; /* In functions that are the same. */
	double changed;	  /* Found again in the others. */
};

/*
 * From fdata for `old`, makes fdata for `new`. Without `has_blocks`, it counts only entries and
 * calls. Refuses if so little matches that `new` must be another program.
 */
GString *bolt_carry(const GString *fdata, bool has_blocks, struct binary *old, struct binary *new,
		    struct carried_shares *shares, GError **error);
