/* The system registers that a program may use, and `dc zva`. */
#pragma once

#include "bpf/lookahead/memory.h"
#include "float_rules.h"
#include "nzcv.h"

/* Bits 19 to 5 of mrs and msr. */
#define SYSTEM_REGISTER(op1, crn, crm, op2)                                                        \
	(1 << 14 | (op1) << 11 | (crn) << 7 | (crm) << 3 | (op2))

enum system_register {
	DCZID_EL0 = SYSTEM_REGISTER(3, 0, 0, 7),
	RNDR = SYSTEM_REGISTER(3, 2, 4, 0),
	RNDRRS = SYSTEM_REGISTER(3, 2, 4, 1),
	NZCV = SYSTEM_REGISTER(3, 4, 2, 0),
	FPCR = SYSTEM_REGISTER(3, 4, 4, 0),
	FPSR = SYSTEM_REGISTER(3, 4, 4, 1),
	TPIDR_EL0 = SYSTEM_REGISTER(3, 13, 0, 2),
	CNTFRQ_EL0 = SYSTEM_REGISTER(3, 14, 0, 0),
	CNTVCT_EL0 = SYSTEM_REGISTER(3, 14, 0, 2),
	CNTVCTSS_EL0 = SYSTEM_REGISTER(3, 14, 0, 6),
};

#define INSTRUCTIONS_PER_SECOND 1000000000

/* dczid_el0 has the logarithm of the block's size in 4-byte words, and a bit that forbids it. */
#define LARGEST_ZERO_BLOCK_ID 9

/* The counter is slower than the CPU. An undisturbed thread is taken to run an instruction a ns. */
INLINE __u64 ticks_of_trace(const struct lookahead *la)
{
	return la->instructions * la->clock_frequency.bits / INSTRUCTIONS_PER_SECOND;
}

INLINE struct value read_system_register(struct lookahead *la, __u64 name)
{
	switch (name) {
	case DCZID_EL0:
		return la->zero_block_id;
	case NZCV:
		return shifted_left(read_nzcv(la), NZCV_SHIFT);
	case FPCR:
		return la->float_control;
	case CNTFRQ_EL0:
		return la->clock_frequency;
	case CNTVCT_EL0:
	case CNTVCTSS_EL0:
		return value_add(la->clock, known(ticks_of_trace(la)));
	case RNDR:
	case RNDRRS:
		forget_flags(la, ALL_FLAGS);
		return unknown_value();
	default:
		return unknown_value();
	}
}

ROUTINE int run_system_register(struct lookahead *la, __u64 word)
{
	if (!la)
		return 0;
	__u64 name = field(word, 19, 5);

	if (bit(word, 21))
		return write_general(la, rd(word), read_system_register(la, name), 8);

	struct value value = read_general(la, rd(word), 8);

	switch (name) {
	case NZCV:
		return write_nzcv(la, shifted_right(value, NZCV_SHIFT));
	case FPCR:
		/* A CPU ignores the fields that it does not implement. */
		value.unknown |= value.bits & ~FPCR_ALWAYS_IMPLEMENTED;
		la->float_control = value;
		return 0;
	case FPSR:
		return 0;
	case TPIDR_EL0:
		set_register(la, THREAD_POINTER, value);
		return 0;
	default:
		return stop_trace(la, STOP_UNMODELLED);
	}
}

ROUTINE int store_zeros(struct lookahead *la, __u64 offset)
{
	if (!la)
		return 0;
	clear_vector(&la->transfer);
	store_bytes(la, value_add(la->address, known(offset)), VECTOR_SIZE, ALL_BITS);
	return 0;
}

ROUTINE int run_zero_block(struct lookahead *la)
{
	if (!la)
		return 0;
	__u64 size = 4 << la->zero_block_id.bits % 16;

	if (la->zero_block_id.unknown || la->zero_block_id.bits > LARGEST_ZERO_BLOCK_ID ||
	    size < VECTOR_SIZE)
		return stop_trace(la, STOP_UNMODELLED);
	la->address = masked(la->address, -size);
	NO_UNROLL
	for (__u64 done = 0; done < 4 << LARGEST_ZERO_BLOCK_ID && done < opaque(size);
	     done += VECTOR_SIZE)
		store_zeros(la, done);
	return 0;
}
