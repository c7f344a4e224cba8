/* Instructions that end a trace, and those whose results cannot be foreseen: clocks, x87. */
#pragma once

#include "moves.h"

#define LEGACY_SYSTEM_CALL 0x80

/* Makes the low halves of a set of the first four registers unknown. */
INLINE int forget_registers(struct lookahead *la, __u64 set)
{
	for (int number = RAX; number <= RBX; number++) {
		if (set >> number & 1)
			write_operand(la, number, 4, unknown_value());
	}
	return 0;
}

/* An access to memory that moves nothing known. */
ROUTINE int access_unknown_bytes(struct lookahead *la, __u64 size, __u64 is_store)
{
	if (!la)
		return 0;
	la->transfer.unknown = ALL_BITS;
	if (is_store)
		store_bytes(la, la->instruction.address, size, ALL_BITS);
	else if (!la->instruction.address.unknown)
		LOOKAHEAD_ON_ACCESS(la, la->instruction.address.bits, size, false);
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
		return forget_registers(la, 1 << RAX | 1 << RCX | 1 << RDX);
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
	if (instruction->in_memory && (extension == 2 || extension == 3))
		return access_unknown_bytes(la, 4, extension == 3);
	return !instruction->in_memory && extension >= 5 ? 0 : stop_trace(la, STOP_UNMODELLED);
}

ROUTINE int run_system(struct lookahead *la)
{
	if (!la)
		return 0;
	struct instruction *instruction = &la->instruction;

	switch (full_opcode(instruction)) {
	case 0xcc:
		return stop_trace(la, STOP_BREAKPOINT);
	case 0xcd:
		return stop_trace(la, (__u8)instruction->immediate == LEGACY_SYSTEM_CALL
					      ? STOP_SYSTEM_CALL
					      : STOP_FAULT);
	case 0x105:
		return stop_trace(la, STOP_SYSTEM_CALL);
	case 0x101:
		return run_state_query(la);
	case 0x11e: /* A nop, but rdssp writes its register if there is a shadow stack. */
		if (!instruction->in_memory && opcode_extension(instruction) == 1)
			set_whole_register(la, instruction->rm, unknown_value());
		return 0;
	case 0x131: /* rdtsc */
		return forget_registers(la, 1 << RAX | 1 << RDX);
	case 0x1a2: /* cpuid */
		return forget_registers(la, 1 << RAX | 1 << RCX | 1 << RDX | 1 << RBX);
	case 0x1ae:
		return run_fence_group(la);
	default:
		return stop_trace(la, STOP_FAULT);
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
	forget_flags(la, ALL_FLAGS);
	set_whole_register(la, instruction->rm, unknown_value());
	return 0;
}

ROUTINE int run_flags(struct lookahead *la)
{
	if (!la)
		return 0;
	__u64 opcode = la->instruction.opcode;

	if (opcode == 0x9c && la->instruction.size == 2)
		return stop_trace(la, STOP_UNMODELLED);
	if (opcode == 0x9c) /* pushf */
		push_value(la, read_rflags(la));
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

/* Bytes that an x87 instruction loads, or stores if negative, by opcode and extension. */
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
		return access_unknown_bytes(la, access < 0 ? -access : access, access < 0);
	}
	if ((opcode == 0xdb || opcode == 0xdf) && modrm >= 0xe8) /* fcomi, fucomi */
		forget_flags(la, ALL_FLAGS);
	else if (opcode == 0xdf && modrm == 0xe0) /* fnstsw */
		write_operand(la, RAX, 2, unknown_value());
	return 0;
}
