#include "binary/probe_limits.h"

#include "base/byte_cursor.h"
#include "binary/exclusive.h"
#include "binary/state.h"
#include "machine/effects.h"

#define PROPERTY_NOTE_HEADER_SIZE 16
#define LONGEST_PROPERTY_NOTE 256
#define WIDEST_LITERAL 16

static struct byte_cursor find_properties(struct binary *binary)
{
	struct byte_cursor note = {0};
	GElf_Phdr segment;

	for (int i = 0; !note.data && gelf_getphdr(binary->elf, i, &segment); i++) {
		if (segment.p_type == PT_GNU_PROPERTY)
			note.data = binary_bytes_up_to(binary, segment.p_vaddr,
						       MIN(segment.p_filesz, LONGEST_PROPERTY_NOTE),
						       &note.size);
	}
	return byte_cursor_at(&note, PROPERTY_NOTE_HEADER_SIZE);
}

/* Whether the file says that every target of an indirect branch starts with a landing pad. */
static bool has_landing_pads(struct binary *binary)
{
	struct byte_cursor properties = find_properties(binary);

	while (!properties.overrun) {
		uint32_t type = byte_cursor_take(&properties, 4);
		uint64_t size = byte_cursor_take(&properties, 4);
		struct byte_cursor value = byte_cursor_slice(&properties, (size + 7) / 8 * 8);

		if (type == GNU_PROPERTY_AARCH64_FEATURE_1_AND)
			return byte_cursor_take(&value, 4) & GNU_PROPERTY_AARCH64_FEATURE_1_BTI;
	}
	return false;
}

/*
 * After an indirect branch, a CPU with branch target identification (BTI) expects a landing pad
 * until it has run one instruction, and those that the kernel simulates do not count. A simulated
 * `ret` would carry that expectation into a caller whose file is guarded, which then dies of
 * SIGILL. It cannot happen once a landing pad, or any earlier instruction of the block, has run.
 */
static bool may_return_unchecked(struct binary *binary, const struct instruction *instruction,
				 bool starts_block)
{
	return starts_block && instruction->transfer == TRANSFER_RETURN &&
	       host_checks_branch_targets() && !has_landing_pads(binary);
}

void limit_probe(struct binary *binary, struct instruction *instruction, bool starts_block)
{
	if (binary_is_in_exclusive_sequence(binary, instruction->address) ||
	    may_return_unchecked(binary, instruction, starts_block))
		instruction->probe_cost = PROBE_NEVER;
}

/*
 * In a stripped file nothing marks the literals among the code, and those after a call that never
 * returns seem to be reached. The loads that read them give them away; no probe may go on those.
 */
static void spare_literals(struct cfg *cfg)
{
	array_for_each(const struct instruction, load, cfg->instructions) {
		if (load->probe_cost != PROBE_NEVER || !function_covers(cfg->function, load->data))
			continue;
		for (uint64_t offset = 0; offset < WIDEST_LITERAL; offset++) {
			struct instruction *part =
				array_find(cfg->instructions, load->data + offset);

			if (part)
				part->probe_cost = PROBE_NEVER;
		}
	}
}

struct cfg *cfg_build_for_probes(struct binary *binary, const struct function *function)
{
	struct cfg *cfg = cfg_build(binary, function);

	spare_literals(cfg);
	array_for_each(const struct block, block, cfg->blocks) {
		for (uint32_t i = 0; i < block->instruction_count; i++)
			limit_probe(binary,
				    &g_array_index(cfg->instructions, struct instruction,
						   block->first_instruction + i),
				    i == 0);
	}
	return cfg;
}
