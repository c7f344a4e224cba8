/*
 * The test machines have no branch-record hardware. This feeds the BPF code that counts such
 * records with the stacks that the hardware would give.
 */
#pragma once

#include <bpf/bpf.h>

#include "base/array.h"
#include "base/units.h"
#include "collect/samples/hardware.h"
#include "collect/samples/verdict.h"

#include "recorded_stacks.skel.h"
#include "unit.h"

#define SLOTS 64
#define STACK_NS 25200

/* The kernel's own type, so that the bit fields that the BPF program decodes are checked too. */
#define ENTRY(source, ...) ((struct perf_branch_entry){.from = source, __VA_ARGS__})

static struct recorded_stacks_bpf *bpf;
static struct drain drain;

static inline int load(void **state G_GNUC_UNUSED)
{
	bpf = recorded_stacks_bpf__open();
	if (!bpf)
		return 1;
	drain_set_size(bpf, SLOTS);
	if (recorded_stacks_bpf__load(bpf) == 0)
		return !drain_init(&drain, bpf->maps.counts, &bpf->bss->count_control, NULL);
	return geteuid() == 0 || g_getenv("CI");
}

static inline int unload(void **state G_GNUC_UNUSED)
{
	drain_done(&drain);
	recorded_stacks_bpf__destroy(bpf);
	return 0;
}

static inline void require_root(void)
{
	if (!drain.slots) {
		print_message("needs root\n");
		skip();
	}
}

static inline void run_stack(const struct perf_branch_entry *entries, long count)
{
	require_root();
	if (count > 0)
		memcpy(&bpf->bss->stack, entries, count * sizeof(*entries));
	bpf->bss->stack_bytes = count > 0 ? count * (long)sizeof(*entries) : count;
	LIBBPF_OPTS(bpf_test_run_opts, options);
	assert_int_equal(bpf_prog_test_run_opts(bpf_program__fd(bpf->progs.count_stack), &options),
			 0);
}

/* The stack stands for STACK_NS. */
static inline void feed(const struct perf_branch_entry *entries, long count)
{
	require_root();
	bpf->bss->hardware.unclaimed_ns = STACK_NS * CLAIMS_PER_BALANCE;
	run_stack(entries, count);
}

#define IN_KERNEL(test) cmocka_unit_test_setup_teardown(test, load, unload)
