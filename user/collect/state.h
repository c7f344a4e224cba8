/* What the files of collect/ share about a running capture. */
#pragma once

#include "collect/capture.h"
#include "collect/samples/sampler.h"
#include "collect/tracker.h"
#include "collect/window.h"
#include "target/history.h"

/* The share of the budget that is planned for. The rest covers what cannot be measured. */
#define PLANNED_SHARE 0.86

struct capture {
	struct capture_options options;
	struct tracker *tracker;
	struct sampler *sampler;   /* NULL in an exact capture. */
	struct unwinder *unwinder; /* NULL without --contexts and --heap. */
	struct heap *heap;	   /* NULL without --heap. */
	GHashTable *members;	   /* By serial number. */
	GPtrArray *recordings;
	unsigned exited_members;
	bool are_stacks_filling;
	uint64_t started_ns, own_cpu_at_start, own_cpu_at_drain;
	uint64_t next_drain_ns, drain_interval_ns;
	uint64_t scan_cost_ns;
	uint64_t last_scan_ns;
	struct sampler_statistics at_drain;
};

struct recording {
	struct capture *capture;
	struct recording_options options;
	struct window *window;
	struct prober *prober;		       /* NULL without probes. */
	struct wasm_watcher *wasm;	       /* NULL unless it was asked for. */
	struct exact_contexts *exact_contexts; /* NULL unless it has --exact and --contexts. */
	GPtrArray *members; /* Those that have exited stay until their counts are drained. */
	unsigned live_members;
	bool is_probed; /* The first probes are in, though they may not count yet. */
	bool is_started, is_finishing;
	uint64_t cpu_ns; /* Of all its processes, while it had them. */
	uint64_t drained_samples;
};

/* A process of a recording. */
struct member {
	struct recording *recording;
	pid_t pid;
	uint32_t global_pid, serial;
	struct history *history;
	struct image *generated;      /* Its code that is in no file, or NULL. */
	struct sample_events *events; /* NULL if it is not sampled. */
	uint64_t cpu_ns;	      /* At the last reading. */
	uint64_t program_started_ns, exited_ns;
	uint64_t scanned_ns;	    /* When its mappings were last read. */
	uint64_t described_program; /* Its key among BPF's code layouts, or 0. */
	GTree *blocks;		    /* Those of its heap that were sampled, or NULL. */
	uint32_t short_threads;	    /* Already counted as losses. */
	bool needs_scan, has_exited;
};

/* Moves every count from the BPF maps to the open windows. */
void capture_drain(struct capture *capture);

/* Before loading a BPF object: makes it use the maps that all share. */
void capture_lend_maps(const struct capture *capture, struct bpf_object *object);

/* NULL if its counts are no longer wanted. */
struct member *capture_member(const struct capture *capture, uint64_t space);

/* Reads the clocks of its processes, and returns recording->cpu_ns. */
uint64_t recording_cpu_ns(struct recording *recording);
