/* What the uprobe program and user space share. */
#pragma once

#include "probe_site.h"

struct probe {
	struct probe_site site;
	__u64 hits, taken;
	/* Hits that were the first of a thread that was already running when counting began. */
	__u64 starts;
	__u32 cost_ns;	   /* Of one hit. */
	__u32 hidden_code; /* The bytes that the breakpoint replaces, with the first one lowest. */
	__u8 is_live;
};

#define MAX_PROBE_HOSTS 4096

/* A process that has the probes, keyed by its serial number. */
struct probe_host {
	__u64 since_ns; /* When counting last began. */
	/* Set after attaching and cleared before detaching, so that all probes cover the same time.
	 */
	__u64 is_counting;
};

/*
 * A link's BPF cookie holds its process's serial number, a generation and the site's number. A
 * site's generation rises each time that its link is replaced.
 */
#define COOKIE_SITE_BITS 24
#define COOKIE_GENERATION_BITS 16
#define COOKIE_OWNER_SHIFT (COOKIE_SITE_BITS + COOKIE_GENERATION_BITS)
#define MAX_PROBE_SITES (1u << COOKIE_SITE_BITS)

static inline __u64 cookie_make(__u32 serial, __u16 generation, __u32 site)
{
	return (__u64)serial << COOKIE_OWNER_SHIFT | (__u64)generation << COOKIE_SITE_BITS | site;
}

static inline __u32 cookie_site(__u64 cookie)
{
	return cookie & (MAX_PROBE_SITES - 1);
}

static inline __u16 cookie_generation(__u64 cookie)
{
	return cookie >> COOKIE_SITE_BITS;
}

static inline bool cookie_is_for(__u64 cookie, __u32 serial)
{
	return (cookie ^ cookie_make(serial, 0, 0)) >> COOKIE_OWNER_SHIFT == 0;
}

/*
 * In a probe's count_key, `from` is the return address, `to` the destination and `detail` the site.
 * An address in the probed file is kept as an ELF address with this bit set, and needs no space.
 */
#define ADDRESS_IN_FILE (1ULL << 63)

/* In `detail`: the key repeats the last hit of a thread that was running when counting ended. */
#define DETAIL_ENDING (1ULL << 32)

/*
 * In `detail`: `from` holds the hit's calling context. DETAIL_STARTING or DETAIL_ENDING is added
 * for a thread's first or last hit.
 */
#define DETAIL_IN_CONTEXT (1ULL << 33)
#define DETAIL_STARTING (1ULL << 34)

/*
 * The key defines a context, whose id is the key's hash and whose entries are the weight. `from`
 * lies in the call, `to` is the parent, and the rest of `detail` is the function's address.
 */
#define DETAIL_CONTEXT (1ULL << 63)
#define DETAIL_TOO_DEEP (1ULL << 62)
#define PARENT_NONE 0
#define PARENT_UNKNOWN 1

#define MAX_LIVE_FRAMES (1 << 17)

/* Under a budget, the circuit breaker is charged each time that hits have cost this much more. */
#define COST_STEP_NS (1 << 18)

/* The circuit breaker. Once hits have cost more than the limit, a thread removes their probes. */
struct breaker_state {
	__u64 spent_ns, limit_ns;
	__u64 tripped_at_ns; /* Monotonic; 0 until it trips. */
};

#define HIDDEN_BYTE_SLOTS (1 << 16)
