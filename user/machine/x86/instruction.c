#include <glib.h>

#include "machine/x86/operations.h"
#include "machine/x86/zydis.h"

#define OPCODE_NOP 0x90
#define OPCODE_FIRST_LOOP 0xe0
#define OPCODE_JRCXZ 0xe3
#define OPCODE_FIRST_PUSH 0x50
#define MODRM_RIP_RELATIVE 5

static enum transfer transfer_of(const ZydisDecodedInstruction *decoded)
{
	bool is_direct = decoded->raw.imm[0].is_relative;

	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_CALL:
		return is_direct ? TRANSFER_CALL : TRANSFER_INDIRECT_CALL;
	case ZYDIS_MNEMONIC_JMP:
		return is_direct ? TRANSFER_JUMP : TRANSFER_INDIRECT_JUMP;
	case ZYDIS_MNEMONIC_RET:
	case ZYDIS_MNEMONIC_IRETQ:
		return TRANSFER_RETURN;
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_HLT:
		return TRANSFER_TRAP;
	default:
		return is_direct ? TRANSFER_CONDITIONAL : TRANSFER_NONE;
	}
}

/* The kernel takes any of these for a reason to refuse (is_prefix_bad, arch/x86/kernel/uprobes.c).
 */
static bool has_refused_prefix(const ZydisDecodedInstruction *decoded, enum transfer transfer)
{
	for (unsigned i = 0; i < decoded->raw.prefix_count; i++) {
		uint8_t prefix = decoded->raw.prefixes[i].value;

		if (prefix == 0xf0 || (prefix & 0xe7) == 0x26 ||
		    (prefix == 0x66 && transfer != TRANSFER_NONE))
			return true;
	}
	return false;
}

/* Kinds that mean the same when they are copied elsewhere and run with the trap flag set. */
static bool is_safe_to_step(const ZydisDecodedInstruction *decoded)
{
	switch (decoded->meta.category) {
	case ZYDIS_CATEGORY_BINARY:
	case ZYDIS_CATEGORY_BITBYTE:
	case ZYDIS_CATEGORY_CALL:
	case ZYDIS_CATEGORY_CMOV:
	case ZYDIS_CATEGORY_CONVERT:
	case ZYDIS_CATEGORY_DATAXFER:
	case ZYDIS_CATEGORY_LOGICAL:
	case ZYDIS_CATEGORY_LOGICAL_FP:
	case ZYDIS_CATEGORY_ROTATE:
	case ZYDIS_CATEGORY_SETCC:
	case ZYDIS_CATEGORY_SHIFT:
	case ZYDIS_CATEGORY_SSE:
	case ZYDIS_CATEGORY_WIDENOP:
		/* 8e loads a segment register, which can hold the trap back. */
		return decoded->opcode != 0x8e;
	default:
		return decoded->mnemonic == ZYDIS_MNEMONIC_ENDBR64 ||
		       decoded->mnemonic == ZYDIS_MNEMONIC_JMP ||
		       decoded->mnemonic == ZYDIS_MNEMONIC_LEA ||
		       decoded->mnemonic == ZYDIS_MNEMONIC_LEAVE ||
		       decoded->mnemonic == ZYDIS_MNEMONIC_POP ||
		       decoded->mnemonic == ZYDIS_MNEMONIC_PUSH ||
		       decoded->mnemonic == ZYDIS_MNEMONIC_RET;
	}
}

static enum probe_cost probe_cost_of(const ZydisDecodedInstruction *decoded, enum transfer transfer)
{
	bool is_one_byte_opcode = decoded->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT;

	/* Some kernels take the opcode of a VEX or EVEX instruction for a jump's, and skip it. */
	if (decoded->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
	    (!is_one_byte_opcode && decoded->opcode_map != ZYDIS_OPCODE_MAP_0F) ||
	    decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
	    decoded->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED ||
	    has_refused_prefix(decoded, transfer))
		return PROBE_NEVER;
	/* They skip `xchg %r8, %rax` too, as a nop with a prefix. */
	if (is_one_byte_opcode && decoded->opcode == OPCODE_NOP)
		return decoded->length == 1 ? PROBE_EMULATED : PROBE_NEVER;
	if (decoded->raw.imm[0].is_relative)
		return decoded->mnemonic == ZYDIS_MNEMONIC_XBEGIN ||
				       (decoded->opcode >= OPCODE_FIRST_LOOP &&
					decoded->opcode <= OPCODE_JRCXZ)
			       ? PROBE_NEVER
			       : PROBE_EMULATED;
	if (is_one_byte_opcode && (decoded->opcode & ~7) == OPCODE_FIRST_PUSH)
		return decoded->length == 1 || (decoded->length == 2 && decoded->raw.rex.B)
			       ? PROBE_EMULATED
			       : PROBE_NEVER;
	return is_safe_to_step(decoded) ? PROBE_STEPPED : PROBE_NEVER;
}

/* Relative to the next instruction or, in code that is not position-independent, absolute. */
static uint64_t data_of(const ZydisDecodedInstruction *decoded, uint64_t next)
{
	bool has_no_base = decoded->raw.disp.size == 32 && decoded->raw.modrm.mod == 0;

	if (has_no_base && decoded->raw.modrm.rm == MODRM_RIP_RELATIVE)
		return next + decoded->raw.disp.value;
	if (has_no_base)
		return decoded->raw.disp.value;
	return decoded->mnemonic == ZYDIS_MNEMONIC_MOV && decoded->raw.imm[0].size >= 32
		       ? decoded->raw.imm[0].value.u
		       : 0;
}

bool x86_decode(const struct machine_code *code, uint64_t address, struct instruction *instruction)
{
	uint64_t size;
	const uint8_t *bytes = machine_code_at(code, address, &size);
	ZydisDecodedInstruction decoded;

	if (!bytes || !ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(zydis_decoder(), NULL, bytes,
								  size, &decoded)))
		return false;

	uint64_t next = address + decoded.length;
	enum transfer transfer = transfer_of(&decoded);
	*instruction = (struct instruction){
		.address = address,
		.target = decoded.raw.imm[0].is_relative ? next + decoded.raw.imm[0].value.s : 0,
		.data = data_of(&decoded, next),
		.length = decoded.length,
		.transfer = transfer,
		.probe_cost = probe_cost_of(&decoded, transfer),
		.is_nop = decoded.mnemonic == ZYDIS_MNEMONIC_NOP ||
			  decoded.mnemonic == ZYDIS_MNEMONIC_INT3,
		.is_system_call = decoded.mnemonic == ZYDIS_MNEMONIC_SYSCALL ||
				  decoded.mnemonic == ZYDIS_MNEMONIC_INT,
	};
	return true;
}

char *x86_text(const struct machine_code *code, const struct instruction *instruction)
{
	uint64_t address = instruction->address;
	struct decoded decoded;
	ZydisFormatter formatter;
	char text[256];

	ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
				  ZYDIS_PADDING_DISABLED);
	if (!decode_operands(code, address, &decoded) ||
	    !ZYAN_SUCCESS(ZydisFormatterFormatInstruction(
		    &formatter, &decoded.instruction, decoded.operands,
		    decoded.instruction.operand_count_visible, text, sizeof(text), address, NULL)))
		return g_strdup("(bad)");
	return g_strdup(text);
}
