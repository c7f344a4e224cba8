/*
 * V8's profile of a module. It has no header, and its numbers are LEB128.
 *
 *   the number of entries; for each, by rising index:
 *     a function's index
 *     the number of its slots; for each, the number of cases; for each, a callee and a count
 * (signed) the number of its slots again; for each, its target a tier byte for each declared
 * function
 */
#pragma once

#define MAX_CASES 4

/* The target of a direct call is its callee. */
#define TARGET_CALL_REF 0xffffffffU
#define TARGET_CALL_INDIRECT 0xfffffffeU

enum tier_byte {
	TIER_BYTE_RAN = 1 << 0,
	TIER_BYTE_OPTIMIZED = 1 << 1,
	TIER_BYTE_BOTH = TIER_BYTE_RAN | TIER_BYTE_OPTIMIZED,
};
