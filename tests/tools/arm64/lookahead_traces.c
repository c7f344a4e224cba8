/*
 * lookahead_traces BUILD SEED INSTRUCTIONS VECTOR_LENGTH qemu-aarch64 ...: starts traces all
 * through an emulated program with one thread, and checks each against what the emulator then does.
 * Prints its totals as JSON, and fails on any difference.
 */
#include <stdlib.h>

#include "emulator_log.h"

/* The emulator runs on a little after these, and a trace should reach the place where it pauses. */
#define FEWEST_STATES 1200
#define MOST_STATES 1800

#define MRS_MASK 0xfff00000
#define MRS 0xd5300000
#define MSR_TPIDR_EL0 0xd51bd040

static struct emulator emulator;
static struct lookahead *ahead, *stepped, *whole, *in_c;
static unsigned vector_length;
static unsigned long instructions, branches, traces, memories, readings, signatures, differences;
static unsigned long stops[TRACE_STOP_COUNT];

/* What the program has shown of its system registers. */
static uint64_t thread_base;
static struct value clock_reading = {0, ALL_BITS}, frequency = {0, ALL_BITS},
		    zero_block_id = {0, ALL_BITS};

/* The instruction of each state. */
static GArray *words;

static void note_difference(const char *what, uint64_t address)
{
	warnx("wrong at %#lx, %08x: %s", address, word_at(address), what);
	differences++;
}

static bool reads_system_register(uint32_t word, enum system_register name)
{
	return matches(word, MRS_MASK, MRS) && field(word, 19, 5) == name;
}

static bool reads_clock(uint32_t word)
{
	return reads_system_register(word, CNTVCT_EL0) || reads_system_register(word, CNTVCTSS_EL0);
}

static void learn_from(uint32_t word, const struct cpu *after)
{
	uint64_t value = after->x[rd(word)];

	if (matches(word, ~31U, MSR_TPIDR_EL0))
		thread_base = value;
	if (reads_system_register(word, DCZID_EL0))
		zero_block_id = known(value);
	if (reads_system_register(word, CNTFRQ_EL0))
		frequency = known(value);
	if (reads_clock(word))
		clock_reading = known(value);
	if (matches(word, 0xffffff9f, 0xd503231f) && /* paciasp and its kin */
	    after->x[LINK_REGISTER] & stepped->signature_mask) {
		g_hash_table_add(signed_addresses, (void *)after->x[LINK_REGISTER]);
		signatures++;
	}
}

static void complete_state(struct lookahead *la)
{
	la->float_control = known(0);
	la->vector_length = vector_length;
	la->clock = clock_reading;
	la->clock_frequency = frequency;
	la->zero_block_id = zero_block_id;
}

/* The trace takes all the memory that it will need, while the emulator is still paused. */
static void begin_with_memory(struct lookahead *la)
{
	begin_at(la, state_at(&emulator, 0), thread_base);
	complete_state(la);
	for (unsigned line = 0; line < ahead->memory.used; line++)
		memory_position(la, ahead->memory.lines[line].start);
}

static bool have_same_records(const struct lookahead *a, const struct lookahead *b, unsigned count)
{
	return memcmp(a->records, b->records, count * sizeof(*a->records)) == 0;
}

/* Runs a trace as the sampler would, and the same trace in the C build. */
static void look_ahead(void)
{
	begin_at(ahead, state_at(&emulator, 0), thread_base);
	lookahead_begin(in_c, &request->regs, thread_base);
	complete_state(ahead);
	complete_state(in_c);
	run_step(ahead, STEP_ADVANCE, LOOKAHEAD_DEFAULT_INSTRUCTIONS);
	stops[ahead->stop]++;
	if (ahead->stop >= STOP_UNMODELLED && ahead->stop <= STOP_UNKNOWN_STORE)
		warnx("a trace ends at %#llx, %08x", ahead->ip, word_at(ahead->ip));
	run_step(ahead, STEP_ADVANCE, LOOKAHEAD_MAX_INSTRUCTIONS);
	lookahead_advance(in_c, LOOKAHEAD_MAX_INSTRUCTIONS);
	if (in_c->stop != ahead->stop || in_c->instructions != ahead->instructions ||
	    in_c->record_count != ahead->record_count ||
	    !have_same_records(in_c, ahead, ahead->record_count) ||
	    in_c->unknown_registers != ahead->unknown_registers)
		note_difference("the two builds differ", state_at(&emulator, 0)->pc);
}

/* Returns whether the two still agree, and may go on. */
static bool check_instruction(unsigned index)
{
	const struct cpu *before = state_at(&emulator, index), *after = before + 1;
	uint32_t word = g_array_index(words, uint32_t, index);
	unsigned records = stepped->record_count;

	/* The trace is given the emulator's own reading of the clock. */
	if (reads_clock(word)) {
		stepped->instructions++;
		stepped->clock = known(after->x[rd(word)] - ticks_of_trace(stepped));
		stepped->instructions--;
	}
	run_step(stepped, STEP_ADVANCE, index + 1);
	if (stepped->instructions != index + 1)
		return false;

	const char *difference =
		compare_registers(stepped, after)
			?: compare_record(stepped, records, word, before->pc, after->pc);

	if (difference) {
		request->tracee = emulator.pid;
		note_difference(difference, before->pc);
	}
	readings += reads_clock(word);
	instructions++;
	return !difference;
}

static void check_trace(void)
{
	unsigned count, done = 0, timeless_records = UINT_MAX;

	look_ahead();
	begin_with_memory(stepped);
	begin_with_memory(whole);
	emulator_run(&emulator, g_random_int_range(FEWEST_STATES, MOST_STATES));
	count = emulator.states->len - 1;
	g_array_set_size(words, count);
	for (unsigned i = 0; i < count; i++) {
		g_array_index(words, uint32_t, i) = word_at(state_at(&emulator, i)->pc);
		learn_from(g_array_index(words, uint32_t, i), state_at(&emulator, i + 1));
	}

	/* The emulator's memory has moved on, so no more of it may be read for now. */
	request->tracee = -1;
	for (; done < count && check_instruction(done); done++) {
		if (reads_clock(g_array_index(words, uint32_t, done)))
			timeless_records = MIN(timeless_records, stepped->record_count);
	}
	run_step(whole, STEP_ADVANCE, done);
	request->tracee = emulator.pid;

	const struct cpu *last = state_at(&emulator, done);
	const char *difference = done == count ? compare_memory(stepped) : NULL;

	/* After a look at the clock, no two runs need agree. */
	if (timeless_records == UINT_MAX)
		difference = difference ?: compare_registers(whole, last)
				     ?: done == count ? compare_memory(whole) : NULL;
	if (!have_same_records(ahead, stepped, MIN(timeless_records, stepped->record_count)))
		difference = "the branches of a whole trace";
	if (difference)
		note_difference(difference, last->pc);
	branches += stepped->record_count;
	memories += done == count;
	traces++;
	g_array_remove_range(emulator.states, 0, count);
}

static void print_totals(void)
{
#define KEY(name, key, phrase) key,
	static const char *const keys[] = {TRACE_STOPS(KEY)};
#undef KEY

	printf("{\"instructions\": %lu, \"branches\": %lu, \"traces\": %lu, \"memories\": %lu, "
	       "\"readings\": %lu, \"signatures\": %lu, \"wrong\": %lu",
	       instructions, branches, traces, memories, readings, signatures, differences);
	for (int i = 0; i < TRACE_STOP_COUNT; i++)
		printf(", \"%s\": %lu", keys[i], stops[i]);
	printf("}\n");
}

int main(int argc, char **argv)
{
	if (argc < 7)
		errx(2, "usage: lookahead_traces BUILD SEED INSTRUCTIONS VECTOR_LENGTH COMMAND...");
	choose_build(argv[1]);
	ahead = &states[0], stepped = &states[1], whole = &states[2], in_c = &states[3];
	g_random_set_seed(strtoul(argv[2], NULL, 10));
	vector_length = strtoul(argv[4], NULL, 10);
	signed_addresses = g_hash_table_new(NULL, NULL);
	words = g_array_new(false, false, sizeof(uint32_t));
	emulator_start(&emulator, argv + 5);
	request->tracee = emulator.pid;
	emulator_run(&emulator, 1);

	/* The first states are not checked, but may tell of the system registers. */
	for (unsigned i = 1; i < emulator.states->len; i++)
		learn_from(word_at(state_at(&emulator, i - 1)->pc), state_at(&emulator, i));
	g_array_remove_range(emulator.states, 0, emulator.states->len - 1);
	while (instructions < strtoul(argv[3], NULL, 10) && !differences)
		check_trace();
	print_totals();
	return differences > 0;
}
