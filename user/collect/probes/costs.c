#include "collect/probes/costs.h"

#include "base/units.h"
#include "binary/instruction.h"
#include "target/mappings.h"

#define HIT_ROUNDS 5
#define HITS_PER_ROUND 16

/*
 * A hit in real code also finds the caches cold, and counts its caller. That adds this fraction of
 * the measured cost of an emulated hit.
 */
#define REAL_HIT_EXTRA 0.55

/* Used if the kernel refuses the measurement. They are higher than on any machine tried. */
#define ASSUMED_EMULATED_NS 2000
#define ASSUMED_STEPPED_NS 12000

static uint32_t time_hit(enum probe_cost kind)
{
	uint64_t best = UINT64_MAX;

	for (int round = 0; round < HIT_ROUNDS; round++) {
		uint64_t start = clock_ns(CLOCK_MONOTONIC);

		for (int hit = 0; hit < HITS_PER_ROUND; hit++) {
			if (kind == PROBE_EMULATED)
				dummy_emulated();
			else
				dummy_stepped();
		}

		uint64_t elapsed = clock_ns(CLOCK_MONOTONIC) - start;
		best = MIN(best, elapsed);
	}
	return best / HITS_PER_ROUND;
}

struct probe_link *probe_dummy_functions(int program)
{
	const uintptr_t addresses[] = {(uintptr_t)dummy_emulated, (uintptr_t)dummy_stepped};
	owned(image) generated = NULL;
	g_autoptr(GArray) mappings = mappings_read(getpid(), &generated);
	const struct mapping *own = mappings ? mappings_find(mappings, addresses[0]) : NULL;
	uint64_t offsets[2], cookies[2] = {0};
	bool refused[2] = {false};

	for (size_t i = 0; i < G_N_ELEMENTS(addresses); i++) {
		if (!own || !own->image->binary ||
		    !binary_address_to_offset(own->image->binary, addresses[i] - own->bias,
					      &offsets[i]))
			return NULL;
	}

	const struct uprobe_request request = {program, "/proc/self/exe", getpid(),
					       offsets, cookies,	  G_N_ELEMENTS(offsets)};
	owned(probe_link) link = probe_link_new(&request, NULL, refused, NULL);
	return refused[0] || refused[1] ? NULL : g_steal_pointer(&link);
}

static struct hit_costs measure_hits(int program)
{
	owned(probe_link) link = probe_dummy_functions(program);

	if (!link)
		return (struct hit_costs){ASSUMED_EMULATED_NS, ASSUMED_STEPPED_NS, false};

	uint32_t emulated_ns = time_hit(PROBE_EMULATED), extra_ns = emulated_ns * REAL_HIT_EXTRA;
	return (struct hit_costs){emulated_ns + extra_ns, time_hit(PROBE_STEPPED) + extra_ns, true};
}

struct hit_costs cost_of_hits(int program)
{
	static struct hit_costs costs;

	if (!costs.emulated_ns)
		costs = measure_hits(program);
	return costs;
}

uint32_t cost_of_hit(const struct hit_costs *costs, struct binary *binary, uint64_t address)
{
	struct instruction instruction;

	return instruction_decode(binary, address, &instruction) &&
			       instruction.probe_cost == PROBE_EMULATED
		       ? costs->emulated_ns
		       : costs->stepped_ns;
}
