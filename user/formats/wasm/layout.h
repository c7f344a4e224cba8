/*
 * V8's profile of a module. It has no header. Numbers are LEB128, and those of a slot are signed.
 * A slot is V8's feedback for one call site, and each of its cases is one callee.
 *
 *   file  := entry count, entry* by rising function index, a tier byte for each declared function
 *   entry := function index, slot count, slot*, slot count, a target for each slot
 *   slot  := case count, { callee, count }*
 */
#pragma once

#define MAX_CASES 4

/* The target of a direct call is the callee's index. Indirect calls have one of these. */
#define TARGET_CALL_REF 0xffffffffU
#define TARGET_CALL_INDIRECT 0xfffffffeU

enum tier_byte {
	TIER_BYTE_RAN = 1 << 0,
	TIER_BYTE_OPTIMIZED = 1 << 1,
	TIER_BYTE_BOTH = TIER_BYTE_RAN | TIER_BYTE_OPTIMIZED,
};
