/* What lets one source be both a BPF program and ordinary C. */
#pragma once

#include "fixed_types.h"

#define INLINE static inline __attribute__((always_inline))
#define rarely(condition) __builtin_expect(!!(condition), 0)

struct lookahead;

/* What a callback of repeat() receives: bpf_loop() takes only a pointer to the stack. */
struct repetition {
	struct lookahead *la;
};

#ifdef __bpf__

#include <bpf/bpf_helpers.h>

/*
 * A ROUTINE is a global BPF function, which the verifier checks once however many callers it has.
 * It must return a number, and must test its pointer for NULL. Linux 6.1 allows a chain of 8 calls,
 * counting the program itself and the hooks, and the longest chains use them all. Where the kernel
 * guards its returns against speculation, a call costs as much as interpreting an instruction.
 */
#define ROUTINE __attribute__((noinline))

/* clang would split an access that it knows to be unaligned into bytes. */
#define UNALIGNED __attribute__((may_alias))

/*
 * clang would put a small table in a section of its own, but describe it as part of this one.
 * Without `used`, clang 19 still makes a second, mergeable section of the same name.
 */
#define TABLE __attribute__((section(".rodata"), used)) static const

#define UNROLL _Pragma("clang loop unroll(full)")
#define NO_UNROLL _Pragma("clang loop unroll(disable)")

INLINE bool read_target(void *buffer, __u32 size, __u64 address)
{
	return bpf_probe_read_user(buffer, size, (const void *)address) == 0;
}

/* Calls callback(index, repetition) `count` times, or until it returns 1. */
#define repeat(state, count, callback) bpf_loop(count, callback, &(struct repetition){state}, 0)

#else

#include <stddef.h>

#define ROUTINE static __attribute__((unused))
#define UNALIGNED __attribute__((may_alias, aligned(1)))
#define TABLE static const
#define UNROLL
#define NO_UNROLL

/* Defined by the program that includes the interpreter. */
static bool read_target(void *buffer, __u32 size, __u64 address);

INLINE void repeat(struct lookahead *la, __u32 count, long (*callback)(__u32, struct repetition *))
{
	for (__u32 i = 0; i < count && !callback(i, &(struct repetition){la}); i++)
		continue;
}

#endif

typedef __u16 UNALIGNED unaligned_u16;
typedef __u32 UNALIGNED unaligned_u32;
typedef __u64 UNALIGNED unaligned_u64;

/*
 * Masks an index to below `count`, a power of two. The verifier needs to see the mask, so clang
 * must not remove it even where it is redundant.
 */
INLINE __u64 bounded(__u64 index, __u64 count)
{
	__asm__ volatile("" : "+r"(index));
	return index & (count - 1);
}

/*
 * Keeps a pointer in a register. clang would otherwise add a large offset again for each field that
 * it reads.
 */
INLINE void *pinned(const void *pointer)
{
	__asm__("" : "+r"(pointer));
	return (void *)pointer;
}

/* Indexes an array whose length is a power of two, in a way that the verifier accepts. */
#define AT(array, index) (array)[bounded(index, sizeof(array) / sizeof((array)[0]))]

#define CACHE_LINE 64
#define LINE_ALIGNED __attribute__((aligned(CACHE_LINE)))

/* BPF has no prefetch, but the CPU goes on past a load whose result is not used. */
INLINE void prefetch(const void *start, __u64 size)
{
	const volatile __u8 *bytes = pinned(start);

	UNROLL
	for (__u64 offset = 0; offset < size; offset += CACHE_LINE)
		(void)bytes[offset];
}

/* Keeps clang from loading early what is needed late, which would take room on the stack. */
#define IN_ORDER() __asm__ volatile("" ::: "memory")

/*
 * Reads a field from memory again. If clang kept the value in a register, the verifier would follow
 * each path that set it separately.
 */
#define FRESH(field) (*(volatile __typeof__(field) *)&(field))
