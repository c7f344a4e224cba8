/* The forms of micro-operation from which the decoder builds each instruction. */
#pragma once

#include "bpf/lookahead/builder.h"
#include "nzcv.h"

INLINE __u64 address_being_decoded(const struct lookahead *la)
{
	return la->ip + la->builder.offset;
}

/* Each of these returns 0, so that a decoder's case can end by returning it. */
INLINE int emit_uop(struct lookahead *la, __u64 code, __u64 to, __u64 operands, __u64 size,
		    __u64 immediate)
{
	emit_head(la, SLOT_SIZE, code | to << UOP_BIT(to) | operands | sized_head(size), immediate);
	return 0;
}

INLINE int emit_with_registers(struct lookahead *la, __u64 code, __u64 to, __u64 a, __u64 b,
			       __u64 size)
{
	return emit_uop(la, code, to, address_head(a, b, 0), size, 0);
}

INLINE int emit_with_constant(struct lookahead *la, __u64 code, __u64 to, __u64 a, __u64 constant,
			      __u64 size)
{
	return emit_uop(la, code, to, address_head(a, ZERO, 0), size, constant);
}

INLINE int emit_constant(struct lookahead *la, __u64 to, __u64 constant, __u64 size)
{
	return emit_with_constant(la, UOP_MOVE, to, ZERO, constant, size);
}

INLINE int emit_copy(struct lookahead *la, __u64 to, __u64 from, __u64 size)
{
	return emit_with_registers(la, UOP_MOVE, to, ZERO, from, size);
}

/* Shifts left and then right, which extracts, extends and places any field of bits. */
INLINE int emit_field(struct lookahead *la, __u64 to, __u64 from, __u64 left, __u64 right,
		      __u64 is_signed, __u64 size)
{
	return emit_uop(la, UOP_FIELD + is_signed, to, address_head(from, ZERO, left & 63), size,
			right);
}

/* Extends the low `from_size` bytes of a register. */
INLINE int emit_extension(struct lookahead *la, __u64 to, __u64 from, __u64 from_size,
			  __u64 is_signed, __u64 size)
{
	return emit_field(la, to, from, excess_bits(from_size), excess_bits(from_size), is_signed,
			  size);
}

INLINE int emit_invert_carry(struct lookahead *la)
{
	return emit_with_registers(la, UOP_INVERT_CARRY, ZERO, ZERO, ZERO, 8);
}

/* Authenticating a pointer that is sound gives the pointer without its signature. */
INLINE int emit_strip(struct lookahead *la, __u64 to, __u64 from)
{
	return emit_with_constant(la, UOP_QUIET_AND, to, from, ~la->signature_mask, 8);
}

INLINE int emit_end(struct lookahead *la, __u64 code, __u64 operands, __u64 immediate)
{
	la->builder.is_ended = true;
	emit_head(la, SLOT_SIZE, code | ZERO << UOP_BIT(to) | operands, immediate);
	return 0;
}

ROUTINE int emit_stop(struct lookahead *la, __u64 reason)
{
	return la ? emit_end(la, UOP_STOP, address_head(ZERO, ZERO, reason), 0) : 0;
}

INLINE int refuse(struct lookahead *la)
{
	return emit_stop(la, STOP_UNMODELLED);
}

/* Has one of the machine's own routines run the instruction, with `base` in la->address. */
ROUTINE int leave_access_to_machine(struct lookahead *la, __u64 word, __u64 operation, __u64 base)
{
	if (!la)
		return 0;
	emit_end(la, UOP_MACHINE, address_head(base, ZERO, 0), 0);
	*(struct instruction *)uop_at(la, la->builder.slot) = (struct instruction){word, operation};
	la->builder.slot += SLOT_SIZE;
	return 0;
}

INLINE int leave_to_machine(struct lookahead *la, __u64 word, enum operation operation)
{
	return leave_access_to_machine(la, word, operation, ZERO);
}
