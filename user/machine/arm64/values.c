#include "machine/arm64/values.h"

#include "machine/arm64/word.h"

#define STEPS_PER_INSTRUCTION 256
#define LONGEST_STRAIGHT_WALK 32
/* An address is made in two steps, and may then be copied, spilled and reloaded. */
#define DEEPEST_DERIVATION 6
#define CALLER_SAVED_REGISTERS 0x4007ffff

struct jump {
	uint64_t target;
	uint32_t index;
};

/* A register, or the eight bytes at an offset from one. */
struct place {
	unsigned number;
	bool is_slot;
	int64_t offset;
};

/* A call may never return, and which indirect jump leads to a label is a guess. */
enum certainty {
	SURE,
	AFTER_CALL,
	AFTER_INDIRECT_JUMP,
	CERTAINTY_COUNT
};

struct walk {
	GQueue pending[CERTAINTY_COUNT]; /* Of instructions. */
	GHashTable *seen;
	bool has_tried_indirect_jumps;
};

struct a64_function *a64_function_new(const struct machine_code *code, GArray *instructions)
{
	struct a64_function *function = g_new(struct a64_function, 1);

	*function = (struct a64_function){code, (void *)instructions->data, instructions->len,
					  array_new(struct jump),
					  (uint64_t)STEPS_PER_INSTRUCTION * instructions->len};
	for (uint32_t i = 0; i < function->count; i++) {
		const struct instruction *jump = &function->instructions[i];

		if (instruction_is_direct_jump(jump) || jump->transfer == TRANSFER_INDIRECT_JUMP)
			g_array_append_val(function->jumps, ((struct jump){jump->target, i}));
	}
	g_array_sort(function->jumps, compare_leading_keys);
	return function;
}

void a64_function_free(struct a64_function *function)
{
	g_array_unref(function->jumps);
	g_free(function);
}

static const struct jump *jumps_to(const struct a64_function *function, uint64_t target,
				   size_t *count)
{
	size_t first = target ? array_rank(function->jumps, target - 1) : 0;

	*count = array_rank(function->jumps, target) - first;
	return *count ? &g_array_index(function->jumps, struct jump, first) : NULL;
}

static bool is_run_into(const struct a64_function *function, const struct instruction *at)
{
	return at > function->instructions && instruction_runs_on(at - 1);
}

const struct instruction *a64_only_predecessor(const struct a64_function *function,
					       const struct instruction *at)
{
	size_t count;
	const struct jump *jump = jumps_to(function, at->address, &count);

	if (at == function->instructions || count + is_run_into(function, at) != 1)
		return NULL;
	return jump ? &function->instructions[jump->index] : at - 1;
}

static uint32_t changed_registers(const struct a64_function *function, const struct instruction *at)
{
	return instruction_is_call(at) ? CALLER_SAVED_REGISTERS
				       : a64_written_registers(a64_word_of(function->code, at));
}

const struct instruction *a64_writer(const struct a64_function *function,
				     const struct instruction *user, unsigned number)
{
	for (int i = 0; i < LONGEST_STRAIGHT_WALK && (user = a64_only_predecessor(function, user));
	     i++) {
		if (changed_registers(function, user) >> number & 1)
			return user;
	}
	return NULL;
}

/* For a plain load or store of one or two whole registers: their numbers, and the first's slot. */
static unsigned read_access(uint32_t word, unsigned numbers[2], struct place *slot)
{
	*slot = (struct place){a64_rn(word), true, 0};
	numbers[0] = a64_rd(word);
	numbers[1] = a64_rt2(word);
	if (a64_is(word, 0xff800000, 0xf9000000))
		slot->offset = a64_bits(word, 21, 10) * sizeof(uint64_t);
	else if (a64_is(word, 0xffa00c00, 0xf8000000))
		slot->offset = a64_signed_bits(word, 20, 12);
	else if (a64_is(word, 0xff800000, 0xa9000000))
		slot->offset = a64_signed_bits(word, 21, 15) * (int64_t)sizeof(uint64_t);
	else
		return 0;
	if (slot->number != A64_SP && slot->number != A64_FRAME_POINTER)
		return 0;
	return a64_bit(word, 28) ? 1 : 2;
}

/* If the instruction spills a register into the place or reloads the place, gives the other end. */
static bool find_other_end(uint32_t word, struct place place, struct place *source)
{
	unsigned numbers[2];
	struct place slot;
	unsigned count = read_access(word, numbers, &slot);

	if (a64_bit(word, 22) == place.is_slot)
		return false;
	for (unsigned i = 0; i < count; i++, slot.offset += sizeof(uint64_t)) {
		*source = place.is_slot ? (struct place){.number = numbers[i]} : slot;
		if (place.is_slot ? slot.number == place.number && slot.offset == place.offset
				  : numbers[i] == place.number)
			return true;
	}
	return false;
}

static void add_pending(struct walk *walk, const struct instruction *at, enum certainty certainty)
{
	if (g_hash_table_add(walk->seen, (void *)at))
		g_queue_push_tail(&walk->pending[certainty], (void *)at);
}

static void add_predecessors(struct a64_function *function, struct walk *walk,
			     const struct instruction *at)
{
	size_t count;
	const struct jump *jumps = jumps_to(function, at->address, &count);
	enum certainty certainty = SURE;

	if (is_run_into(function, at))
		add_pending(walk, at - 1, instruction_is_call(at - 1) ? AFTER_CALL : SURE);
	else if (!count && at > function->instructions && !walk->has_tried_indirect_jumps) {
		walk->has_tried_indirect_jumps = true;
		jumps = jumps_to(function, 0, &count);
		certainty = AFTER_INDIRECT_JUMP;
	}
	function->budget = saturating_subtract(function->budget, count + 1);
	for (size_t i = 0; i < count; i++)
		add_pending(walk, &function->instructions[jumps[i].index], certainty);
}

static const struct instruction *take_pending(struct walk *walk)
{
	for (enum certainty certainty = SURE; certainty < CERTAINTY_COUNT; certainty++) {
		if (!g_queue_is_empty(&walk->pending[certainty]))
			return g_queue_pop_head(&walk->pending[certainty]);
	}
	return NULL;
}

static bool find_constant(struct a64_function *function, const struct instruction *user,
			  struct place place, unsigned depth, uint64_t *value);

/* The constant that an instruction which changes the place leaves there. */
static bool evaluate(struct a64_function *function, const struct instruction *at,
		     struct place place, unsigned depth, uint64_t *value)
{
	uint32_t word = a64_word_of(function->code, at);
	struct place source = {.number = a64_is_move(word) ? a64_rm(word) : a64_rn(word)};

	if (a64_is_adr(word) || a64_is_adrp(word)) {
		*value = a64_adr_value(word, at->address);
		return true;
	}
	if (!a64_is_move(word) && !a64_is_add_immediate(word) &&
	    !find_other_end(word, place, &source))
		return false;
	if (!find_constant(function, at, source, depth + 1, value))
		return false;
	*value += a64_is_add_immediate(word) ? a64_bits(word, 21, 10) : 0;
	return true;
}

static bool changes(const struct a64_function *function, const struct instruction *at,
		    struct place place)
{
	struct place source;

	return place.is_slot ? find_other_end(a64_word_of(function->code, at), place, &source)
			     : changed_registers(function, at) >> place.number & 1;
}

static bool find_constant(struct a64_function *function, const struct instruction *user,
			  struct place place, unsigned depth, uint64_t *value)
{
	if (depth > DEEPEST_DERIVATION || (!place.is_slot && place.number == A64_SP))
		return false;

	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	struct walk walk = {.seen = seen};
	const struct instruction *at;
	bool is_found = false;

	add_predecessors(function, &walk, user);
	while (!is_found && function->budget && (at = take_pending(&walk))) {
		if (changes(function, at, place))
			is_found = evaluate(function, at, place, depth, value);
		else
			add_predecessors(function, &walk, at);
	}
	for (enum certainty certainty = SURE; certainty < CERTAINTY_COUNT; certainty++)
		g_queue_clear(&walk.pending[certainty]);
	return is_found;
}

bool a64_constant_in(struct a64_function *function, const struct instruction *user, unsigned number,
		     uint64_t *value)
{
	return find_constant(function, user, (struct place){.number = number}, 0, value);
}
