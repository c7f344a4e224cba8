/* Instructions that ask about the CPU and its clock, set its modes, or use x87. */
#pragma once

#include "exchanges.h"
#include "rflags.h"

/* The segment whose limit Linux sets to the number of the CPU. */
#define PROCESSOR_SEGMENT 0x7b

#define X87_RESERVED_CONTROL 0xe0c0ULL

/* Makes the low halves of a set of the first four registers unknown. */
INLINE int forget_registers(struct lookahead *la, __u64 set)
{
	for (int number = RAX; number <= RBX; number++) {
		if (set >> number & 1)
			write_operand(la, number, 4, unknown_value());
	}
	return 0;
}

/* Loads and discards some bytes, or stores unknown ones. */
ROUTINE int access_unknown_bytes(struct lookahead *la, __u64 size, __u64 is_store)
{
	if (!la)
		return 0;
	la->transfer.unknown = ALL_BITS;
	if (is_store)
		store_bytes(la, la->address, size, ALL_BITS);
	else if (!la->address.unknown)
		LOOKAHEAD_ON_ACCESS(la, la->address.bits, size, false);
	return 0;
}

INLINE int run_read_clock(struct lookahead *la)
{
	struct value now = read_clock(la);

	set_register(la, RAX, truncated(now, 4));
	set_register(la, RDX, (struct value){now.bits >> 32, now.unknown >> 32});
	return 0;
}

/* lsl, which getcpu uses on a CPU without rdpid. */
INLINE int run_segment_limit(struct lookahead *la)
{
	struct value segment = read_operand(la, la->instruction.source, 2);

	if (segment.unknown || segment.bits != PROCESSOR_SEGMENT)
		return stop_trace(la, STOP_UNMODELLED);
	set_flag(la, FLAG_ZERO, known(1));
	return write_destination(la, la->processor);
}

INLINE int load_float_control(struct lookahead *la, __u64 size, __u64 shift)
{
	struct value loaded = read_operand(la, PLACE_MEMORY, size);

	la->float_control = merged(la->float_control, loaded, size, shift);
	return 0;
}

/* fldcw and fnstcw, by which glibc learns how to round a number that it prints or parses. */
INLINE int run_x87_control(struct lookahead *la)
{
	if (opcode_extension(&la->instruction) == 5) {
		load_float_control(la, 2, X87_CONTROL_SHIFT);
		/* The CPU has its own values for the reserved bits. */
		la->float_control.unknown |= X87_RESERVED_CONTROL << X87_CONTROL_SHIFT;
		return 0;
	}
	write_operand(la, PLACE_MEMORY, 2,
		      (struct value){la->float_control.bits >> X87_CONTROL_SHIFT,
				     la->float_control.unknown >> X87_CONTROL_SHIFT});
	return 0;
}

INLINE int run_state_query(struct lookahead *la)
{
	if (la->instruction.selector != SELECT_NONE)
		return stop_trace(la, STOP_UNMODELLED);
	switch (la->instruction.modrm) {
	case 0xd0: /* xgetbv */
	case 0xee: /* rdpkru */
		return forget_registers(la, 1 << RAX | 1 << RDX);
	case 0xf9: /* rdtscp */
		set_register(la, RCX, truncated(la->processor, 4));
		return run_read_clock(la);
	default:
		return stop_trace(la, STOP_UNMODELLED);
	}
}

/* The fences, ldmxcsr and stmxcsr. */
INLINE int run_fence_group(struct lookahead *la)
{
	struct instruction *instruction = &la->instruction;
	__u64 extension = opcode_extension(instruction);

	if (instruction->selector != SELECT_NONE)
		return stop_trace(la, STOP_UNMODELLED);
	if (!instruction->in_memory)
		return extension >= 5 ? 0 : stop_trace(la, STOP_UNMODELLED);
	if (extension == 2)
		load_float_control(la, 4, 0);
	else if (extension == 3)
		write_operand(la, PLACE_MEMORY, 4,
			      (struct value){la->float_control.bits,
					     la->float_control.unknown | MXCSR_EXCEPTIONS});
	else
		stop_trace(la, STOP_UNMODELLED);
	return 0;
}

ROUTINE int run_system(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;

	switch (full_opcode(instruction)) {
	case 0x101:
		return run_state_query(la);
	case 0x103:
		return run_segment_limit(la);
	case 0x11e: /* rdssp writes its register if there is a shadow stack. */
		set_whole_register(la, instruction->rm, unknown_value());
		return 0;
	case 0x131: /* rdtsc */
		return run_read_clock(la);
	case 0x1a2: /* cpuid */
		return forget_registers(la, 1 << RAX | 1 << RCX | 1 << RDX | 1 << RBX);
	default:
		return run_fence_group(la);
	}
}

/* cmpxchg16b's opcode also holds rdrand, rdseed and rdpid. */
INLINE int run_wide_exchange_group(struct lookahead *la)
{
	struct instruction *instruction = &la->instruction;

	if (instruction->in_memory && opcode_extension(instruction) == 1)
		return run_wide_exchange(la);
	if (instruction->in_memory || opcode_extension(instruction) < 6)
		return stop_trace(la, STOP_UNMODELLED);
	if (instruction->selector == SELECT_F3 && opcode_extension(instruction) == 7) {
		set_whole_register(la, instruction->rm, la->processor);
		return 0;
	}
	forget_flags(la, ALL_FLAGS);
	set_whole_register(la, instruction->rm, unknown_value());
	return 0;
}

INLINE void push_flags(struct lookahead *la)
{
	advance_register(la, RSP, -8);
	la->address = la->registers[RSP];
	write_operand(la, PLACE_MEMORY, 8, read_rflags(la));
}

ROUTINE int run_flags(struct lookahead *la)
{
	if (!la)
		return 0;
	__u64 opcode = la->instruction.opcode;

	if (opcode == 0x9c && la->instruction.size == 2)
		return stop_trace(la, STOP_UNMODELLED);
	if (opcode == 0x9c) /* pushf */
		push_flags(la);
	else if (opcode == 0x9e) /* sahf */
		set_low_rflags(la, read_operand(la, PLACE_AH, 1));
	else if (opcode == 0x9f) /* lahf */
		write_operand(la, PLACE_AH, 1, read_rflags(la));
	else if (opcode == 0xf5) /* cmc */
		la->flags ^= FLAG_CARRY;
	else if (opcode <= 0xf9) /* clc, stc */
		set_flag(la, FLAG_CARRY, known(opcode));
	else /* cld, std */
		la->backward = opcode & 1;
	return 0;
}

/* How many bytes an x87 instruction loads, or stores if negative, by its opcode and extension. */
/* clang-format off */
TABLE __s16 x87_accesses[64] = {
	4,  4,  4,  4,  4,  4,   4,   4,
	4,  0, -4, -4, 28,  2, -28,  -2,
	4,  4,  4,  4,  4,  4,   4,   4,
	4, -4, -4, -4,  0, 10,   0, -10,
	8,  8,  8,  8,  8,  8,   8,   8,
	8, -8, -8, -8,  0,  0,   0,  -2,
	2,  2,  2,  2,  2,  2,   2,   2,
	2, -2, -2, -2, 10,  8, -10,  -8,
};
/* clang-format on */

/* The x87 registers are not kept, so whatever leaves them is unknown. */
ROUTINE int run_x87(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;
	__u64 opcode = instruction->opcode, modrm = instruction->modrm;

	if (instruction->in_memory) {
		int access = AT(x87_accesses, opcode * 8 + opcode_extension(instruction));

		if (!access || instruction->prefixes & PREFIX_OPERAND_SIZE)
			return stop_trace(la, STOP_UNMODELLED);
		if (opcode == 0xd9 && (access == 2 || access == -2))
			return run_x87_control(la);
		if (access == 28 || access == -28) /* fldenv, fnstenv */
			la->float_control.unknown |= ALL_BITS << X87_CONTROL_SHIFT;
		return access_unknown_bytes(la, access < 0 ? -access : access, access < 0);
	}
	if (opcode == 0xdb && modrm == 0xe3) /* fninit */
		la->float_control.unknown |= ALL_BITS << X87_CONTROL_SHIFT;
	else if ((opcode == 0xdb || opcode == 0xdf) && modrm >= 0xe8) /* fcomi, fucomi */
		forget_flags(la, ALL_FLAGS);
	else if (opcode == 0xdf && modrm == 0xe0) /* fnstsw */
		write_operand(la, RAX, 2, unknown_value());
	return 0;
}
