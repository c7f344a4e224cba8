/* Runs either build of the interpreter on a stopped process: ordinary C, or BPF in the kernel. */
#pragma once

#include <bpf/bpf.h>
#include <err.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "tests/bpf/lookahead_steps.h"

/* GLib comes after the interpreter, which has a G_E of its own. */
#include <glib.h>

#include "lookahead_steps.skel.h"

static struct request own_request, *request = &own_request;
static struct lookahead *states;
static int kernel_program = -1;

static bool read_target(void *buffer, __u32 size, __u64 address)
{
	if (address >= request->copied_start && address < request->copied_end)
		return memcpy(buffer, (void *)(request->copy + address - request->copied_start),
			      size);
	return process_vm_readv(request->tracee, &(struct iovec){buffer, size}, 1,
				&(struct iovec){(void *)address, size}, 1, 0) == size;
}

static inline void load_kernel_build(void)
{
	struct lookahead_steps_bpf *bpf = lookahead_steps_bpf__open();

	if (!bpf || bpf_map__set_max_entries(bpf->maps.lookahead_states, STATE_COUNT) != 0 ||
	    lookahead_steps_bpf__load(bpf) != 0)
		err(1, "cannot load the BPF build");
	if (bpf_map__value_size(bpf->maps.lookahead_states) != sizeof(*states))
		errx(1, "the two builds lay out their state differently");
	states = mmap(NULL, STATE_COUNT * sizeof(*states), PROT_READ | PROT_WRITE, MAP_SHARED,
		      bpf_map__fd(bpf->maps.lookahead_states), 0);
	if (states == MAP_FAILED)
		err(1, "cannot map the BPF build's state");
	request = &bpf->bss->request;
	kernel_program = bpf_program__fd(bpf->progs.step);
}

/* "c" or "bpf". */
static inline void choose_build(const char *name)
{
	if (strcmp(name, "bpf") == 0)
		load_kernel_build();
	else if (strcmp(name, "c") == 0)
		states = g_aligned_alloc0(STATE_COUNT, sizeof(*states), CACHE_LINE);
	else
		errx(2, "the build is 'c' or 'bpf', not '%s'", name);
}

static inline void run_step(struct lookahead *la, enum step step, unsigned limit)
{
	struct bpf_test_run_opts options = {.sz = sizeof(options)};

	request->step = step;
	request->state = la - states;
	request->limit = limit;
	if (kernel_program < 0)
		take_step(la, request);
	else if (bpf_prog_test_run_opts(kernel_program, &options) != 0 || options.retval != 0)
		err(1, "cannot run the BPF build");
}
