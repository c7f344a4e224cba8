/* Which of many address ranges, nested or overlapping, an address belongs to. */
#pragma once

#include "base/array.h"

#define NO_OWNER UINT32_MAX

struct owned_range {
	uint64_t start, end;
	uint32_t owner;
};

enum range_precedence {
	FIRST_RANGE_WINS,
	LAST_RANGE_WINS,
};

/* From an array of struct owned_range, none of them empty. */
GArray *range_map_new(GArray *ranges, enum range_precedence precedence);

uint32_t range_map_owner(GArray *map, uint64_t address);
