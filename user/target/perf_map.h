/* The names that a JIT compiler gives its code in /tmp/perf-PID.map. */
#pragma once

#include "target/image.h"

#define PERF_MAP_SIZE_LIMIT ((size_t)256 << 20)

struct perf_map {
	GArray *functions; /* Of struct function, by address; no two overlap. */
	char *text;
};

/* Empty if the process wrote none. */
struct perf_map *perf_map_read(const struct image *generated);

/* Takes over `text`. Where code was replaced, the later line wins. */
struct perf_map *perf_map_parse(char *text);

void perf_map_free(struct perf_map *map);
DEFINE_OWNED(perf_map, perf_map_free)

const struct function *perf_map_function_at(const struct perf_map *map, uint64_t address);
