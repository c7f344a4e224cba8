/*
 * The kernel types that the BPF programs use. Only the fields they read are listed; libbpf finds
 * each one's offset in the running kernel's BTF.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef signed char __s8;
typedef unsigned char __u8;
typedef short __s16;
typedef unsigned short __u16;
typedef int __s32;
typedef unsigned int __u32;
typedef long long __s64;
typedef unsigned long long __u64;
typedef __u16 __be16;
typedef __u32 __be32;
typedef __u32 __wsum;

#include "bpf_constants.h"
#include "kernel_types.h" /* From the machine's folder in bpf/. */

struct bpf_perf_event_data {
	struct pt_regs regs;
};

struct bpf_perf_event_value {
	__u64 counter, enabled, running;
};

struct bpf_raw_tracepoint_args {
	__u64 args[0];
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pid_namespace;

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct inode {
	unsigned long i_ino;
};

struct file {
	struct inode *f_inode;
};

struct maple_tree {
	void *ma_root;
};

struct maple_range_64 {
	unsigned long pivot[15];
	void *slot[16];
};

struct maple_arange_64 {
	unsigned long pivot[9];
	void *slot[10];
};

typedef struct {
	void *vdso;
} mm_context_t;

typedef struct {
	unsigned int sequence;
} seqcount_t;

/* From Linux 6.4 to 6.13. */
struct mm_struct___with_counter {
	int mm_lock_seq;
};

struct mm_struct {
	seqcount_t mm_lock_seq;
	struct maple_tree mm_mt;
	int map_count;
	unsigned long task_size;
	unsigned long exec_vm;
	unsigned long end_code;
	unsigned long start_stack;
	mm_context_t context;
	struct file *exe_file;
};

struct vm_area_struct {
	unsigned long vm_start;
	unsigned long vm_end;
	struct mm_struct *vm_mm;
	unsigned long vm_flags;
	unsigned long vm_pgoff;
	struct file *vm_file;
};

typedef struct {
	int counter;
} atomic_t;

struct signal_struct {
	atomic_t live;
	unsigned int flags;
	unsigned long long sum_sched_runtime;
};

struct sched_entity {
	__u64 sum_exec_runtime;
};

struct task_struct {
	unsigned int __state;
	__u64 start_time;
	int pid;
	int tgid;
	char comm[16];
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct signal_struct *signal;
	struct sched_entity se;
	struct thread_struct thread;
};

struct hw_perf_event {
	__u64 sample_period;
};

struct perf_event {
	struct hw_perf_event hw;
};

/* What a pointer to struct bpf_perf_event_data really points to. */
struct bpf_perf_event_data_kern {
	struct perf_event *event;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop
