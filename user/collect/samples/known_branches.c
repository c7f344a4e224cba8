/* The branches of the self-test's code. Each machine's known_code.c defines these labels. */
#include "collect/samples/hardware_source.h"

extern const char at_round[], at_call[], at_after_first[], at_indirect_call[], at_after_second[],
	at_indirect_jump[], at_first[], at_first_return[], at_landing[], at_jump[], at_second[],
	at_second_return[], at_count[], at_repeat[];

#define BRANCH(start, from, to, kind)                                                              \
	{                                                                                          \
		(uintptr_t)(start), (uintptr_t)(from), (uintptr_t)(to), kind, false                \
	}

const struct branch_record known_branches[KNOWN_BRANCHES] = {
	BRANCH(at_round, at_call, at_first, BRANCH_CALL),
	BRANCH(at_first, at_first_return, at_after_first, BRANCH_RETURN),
	BRANCH(at_after_first, at_indirect_call, at_second, BRANCH_INDIRECT_CALL),
	BRANCH(at_second, at_second_return, at_after_second, BRANCH_RETURN),
	BRANCH(at_after_second, at_indirect_jump, at_landing, BRANCH_INDIRECT_JUMP),
	BRANCH(at_landing, at_jump, at_count, BRANCH_JUMP),
	BRANCH(at_count, at_repeat, at_round, BRANCH_CONDITIONAL),
};
