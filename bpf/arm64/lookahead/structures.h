/* The NEON loads and stores that interleave registers, or that move a single element of each. */
#pragma once

#include "neon_arithmetic.h"
#include "translate_memory.h"

/* Moves one element between la->outcome, which is a register, and la->transfer. */
ROUTINE int move_structure_element(struct lookahead *la, __u64 word, __u64 in_register,
				   __u64 in_memory, __u64 size)
{
	if (!la)
		return 0;
	if (!bit(word, 22))
		write_element(&la->transfer, in_memory, size,
			      read_element(&la->outcome, in_register, size));
	else if (replicates_structure(word))
		fill_vector(&la->outcome,
			    replicated(read_element(&la->transfer, in_memory, size), size));
	else
		write_element(&la->outcome, in_register, size,
			      read_element(&la->transfer, in_memory, size));
	return 0;
}

/* Moves the elements of the instruction's register number `index`, of 1 to 4. */
ROUTINE int move_structure_register(struct lookahead *la, __u64 word, __u64 index)
{
	if (!la)
		return 0;
	struct structures moved = structures_of(word);
	__u64 size = moved.element_size;

	copy_neon_register(la, &la->outcome, 0, rd(word) + index);
	NO_UNROLL
	for (__u64 i = 0; i < NEON_SIZE && i < opaque(moved.count); i++)
		move_structure_element(la, word, (moved.first + i) * size,
				       (i * moved.registers + index) * size, size);
	if (bit(word, 22))
		write_outcome(la, rd(word) + index,
			      bit(word, 24) && !replicates_structure(word) ? NEON_SIZE
									   : neon_size(word));
	return 0;
}

ROUTINE int run_structures(struct lookahead *la, __u64 word)
{
	if (!la)
		return 0;
	struct structures moved = structures_of(word);
	__u64 size = moved.registers * moved.count * moved.element_size;

	if (bit(word, 22))
		load_bytes(la, la->address, size);
	NO_UNROLL
	for (__u64 i = 0; i < 4 && i < opaque(moved.registers); i++)
		move_structure_register(la, word, i);
	if (!bit(word, 22))
		store_bytes(la, la->address, size, ALL_BITS);
	return 0;
}
