/* Perf events whose only use is to run a BPF program. */
#pragma once

#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <stdint.h>

#define EVERY_THREAD (-1)
#define NO_GROUP (-1)

struct perf_event_attr event_of_timer(uint64_t period_ns);

/*
 * These return a descriptor, or -1 with errno. This event fires in any process, once it or its
 * group's leader has been enabled.
 */
int event_open_on_cpu(struct perf_event_attr event, int cpu, int group,
		      const struct bpf_program *program);

/* The same, but it is active only while that thread runs on that CPU. */
int event_open_on_thread(struct perf_event_attr event, pid_t thread, int cpu, int group,
			 const struct bpf_program *program);

/* It is enabled, and fires in the calling thread only. */
int event_open_on_self(struct perf_event_attr event);

/* One timer interrupt, as seen by the thread that it stops. Measured once, on bpfprof itself. */
uint64_t cost_of_interrupt(void);
