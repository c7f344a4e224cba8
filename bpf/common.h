/* Included first by every BPF program. */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "GPL";

/*
 * A global function, which the verifier checks once and whose result it then treats as unknown. It
 * is weak so that clang assumes nothing either: clang 19 would drop the test that keeps a
 * callback's result 0 or 1, and the verifier would refuse that.
 */
#define GLOBAL __weak __noinline

#define READ_ONCE(x) (*(volatile typeof(x) *)&(x))
#define atomic_add(x, amount) __sync_fetch_and_add(&(x), amount)

/*
 * On arm64, other CPUs may see the accesses around a plain atomic_add() in any order. An addition
 * whose result is used is a full barrier on every machine.
 */
#define atomic_add_ordered(x, amount) __asm__ volatile("" ::"r"(atomic_add(x, amount)) : "memory")

static __always_inline __u64 mix_bits(__u64 value)
{
	value *= 0x9e3779b97f4a7c15;
	return value ^ value >> 32;
}

/*
 * Returns it as a plain number, since the verifier lets a map hold that but not a kernel pointer.
 */
static __always_inline struct mm_struct *current_memory(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();

	return BPF_CORE_READ(task, mm);
}
