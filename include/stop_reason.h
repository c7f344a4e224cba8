/* Why a look-ahead trace ended. */
#pragma once

/* X(name, JSON key, phrase for people). Profiles store the keys. */
#define TRACE_STOPS(X)                                                                             \
	X(STOP_LENGTH, "length", "ran its full length")                                            \
	X(STOP_SYSTEM_CALL, "system_call", "reached a system call")                                \
	X(STOP_BREAKPOINT, "breakpoint", "met a probe or breakpoint")                              \
	X(STOP_UNMODELLED, "unmodelled", "met an instruction that is not modelled")                \
	X(STOP_UNKNOWN_CONDITION, "unknown_condition", "branched on an unknown value")             \
	X(STOP_UNKNOWN_TARGET, "unknown_target", "jumped to an unknown address")                   \
	X(STOP_UNKNOWN_STORE, "unknown_store", "stored to an unknown address")                     \
	X(STOP_UNREADABLE_CODE, "unreadable_code", "reached code that is not in memory")           \
	X(STOP_MEMORY_FULL, "memory_full", "used more memory than a trace can hold")               \
	X(STOP_FAULT, "fault", "met an instruction that faults")

/* Also lists a reason that only profiles of format version 1 have. */
#define STOP_REASONS(X) TRACE_STOPS(X) X(, "modified_code", "reached code that it had just written")

#define STOP_REASON_ENUMERATOR(name, key, phrase) name,
enum stop_reason {
	TRACE_STOPS(STOP_REASON_ENUMERATOR) TRACE_STOP_COUNT
};
#undef STOP_REASON_ENUMERATOR

#define STOP_REASON_COUNT (TRACE_STOP_COUNT + 1)
