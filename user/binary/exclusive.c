#include "binary/exclusive.h"

#include <unistd.h>

#include "binary/state.h"
#include "machine/effects.h"

#define SCAN_CHUNK_SIZE (1 << 16)

/* Ample, since the architecture promises progress only to sequences of up to 32 instructions. */
#define MOST_FOLLOWED 256

#define NOWHERE MOST_FOLLOWED

struct step {
	uint64_t address;
	uint64_t callee;
	unsigned next[2]; /* The indexes of the steps that can follow, or NOWHERE. */
	bool leads_to_store;
};

/*
 * The instructions that can run after some start. The search is breadth first, so that the nearest
 * ones fit.
 */
struct walk {
	struct step steps[MOST_FOLLOWED];
	unsigned count;
};

static enum exclusive_access access_at(struct binary *binary, uint64_t address)
{
	const struct machine_code code = binary_code(binary, address, address);

	return binary->machine->effects->exclusive_access(&code, address);
}

static unsigned add_step(struct walk *walk, uint64_t address)
{
	unsigned index = 0;

	while (index < walk->count && walk->steps[index].address != address)
		index++;
	if (index == walk->count && index != NOWHERE)
		walk->steps[walk->count++] = (struct step){address, .next = {NOWHERE, NOWHERE}};
	return index;
}

/* Follows every path, up to the next exclusive access. */
static void walk_from(struct binary *binary, uint64_t start, struct walk *walk)
{
	walk->count = 0;
	add_step(walk, start);
	for (unsigned i = 0; i < walk->count; i++) {
		struct step *step = &walk->steps[i];
		enum exclusive_access access = access_at(binary, step->address);
		struct instruction instruction;

		step->leads_to_store = access == EXCLUSIVE_STORE;
		if (access != EXCLUSIVE_NONE ||
		    !instruction_decode(binary, step->address, &instruction))
			continue;
		if (instruction_runs_on(&instruction))
			step->next[0] = add_step(walk, step->address + instruction.length);
		if (instruction_is_direct_jump(&instruction))
			step->next[1] = add_step(walk, instruction.target);
		if (instruction.transfer == TRANSFER_CALL)
			step->callee = instruction.target;
	}
}

/*
 * Marks the steps that lead to a store. Other paths, as after a failed comparison, may have probes.
 */
static void find_ways_to_stores(struct walk *walk)
{
	for (bool has_changed = true; has_changed;) {
		has_changed = false;
		for (unsigned i = walk->count; i-- > 0;) {
			struct step *step = &walk->steps[i];

			for (size_t way = 0; way < 2 && !step->leads_to_store; way++) {
				step->leads_to_store = step->next[way] != NOWHERE &&
						       walk->steps[step->next[way]].leads_to_store;
				has_changed |= step->leads_to_store;
			}
		}
	}
}

static void add_address(struct binary *binary, uint64_t address)
{
	g_hash_table_add(binary->exclusive_code, GSIZE_TO_POINTER(address));
}

/* All of a function that is called inside a sequence is part of it, and so are its callees. */
static void add_callee(struct binary *binary, uint64_t callee)
{
	g_autoptr(GArray) pending = array_new(uint64_t);
	struct walk walk;

	g_array_append_val(pending, callee);
	for (unsigned next = 0; next < pending->len; next++) {
		uint64_t start = g_array_index(pending, uint64_t, next);

		if (!start ||
		    g_hash_table_contains(binary->exclusive_code, GSIZE_TO_POINTER(start)))
			continue;
		walk_from(binary, start, &walk);
		for (unsigned i = 0; i < walk.count; i++) {
			add_address(binary, walk.steps[i].address);
			if (walk.steps[i].callee)
				g_array_append_val(pending, walk.steps[i].callee);
		}
	}
}

static void add_sequence(struct binary *binary, uint64_t after_load)
{
	struct walk walk;

	walk_from(binary, after_load, &walk);
	find_ways_to_stores(&walk);
	for (unsigned i = 0; i < walk.count; i++) {
		if (!walk.steps[i].leads_to_store)
			continue;
		add_address(binary, walk.steps[i].address);
		if (walk.steps[i].callee)
			add_callee(binary, walk.steps[i].callee);
	}
}

/* This needs no symbols, since a machine with exclusive accesses has fixed-length instructions. */
static void scan(struct binary *binary, const struct extent *section)
{
	const struct machine *machine = binary->machine;
	g_autofree uint8_t *chunk = g_malloc(SCAN_CHUNK_SIZE);
	uint64_t length = machine->longest_instruction, offset;

	if (!binary_address_to_offset(binary, section->address, &offset))
		return;
	for (uint64_t done = -section->address % length; done < section->size;
	     done += SCAN_CHUNK_SIZE) {
		ssize_t size = pread(binary->fd, chunk, MIN(SCAN_CHUNK_SIZE, section->size - done),
				     offset + done);
		const struct machine_code code = {section->address + done, size, chunk};

		if (size <= 0)
			return;
		for (uint64_t at = code.address; at - code.address < code.size; at += length) {
			if (machine->effects->exclusive_access(&code, at) == EXCLUSIVE_LOAD)
				add_sequence(binary, at + length);
		}
	}
}

bool binary_is_in_exclusive_sequence(struct binary *binary, uint64_t address)
{
	if (!binary->machine->effects->exclusive_access)
		return false;
	if (!binary->exclusive_code) {
		binary->exclusive_code = g_hash_table_new(NULL, NULL);
		array_for_each(const struct extent, section, binary->code_sections)
			scan(binary, section);
	}
	return g_hash_table_contains(binary->exclusive_code, GSIZE_TO_POINTER(address));
}
