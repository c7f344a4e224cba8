/* The section that clang's -fbasic-block-address-map writes: where each of its blocks is. */
#pragma once

#include "binary/binary.h"

struct mapped_block {
	uint64_t address, size;
	uint32_t id; /* The compiler's number for it, which no other block of the function has. */
	bool is_landing_pad;
	bool can_fall_through;
};

struct mapped_function {
	uint64_t address; /* Of its entry block. */
	/* Of struct mapped_block, by address. Those of a split function lie in several places. */
	GArray *blocks;
};

/*
 * Both return an array of struct mapped_function, by address, which frees what they hold. Every
 * function has a block. Functions that the linker folded into one have the same address.
 */
GArray *block_map_parse(GBytes *section, GError **error);
/* If the binary has no map, the message names the flag to add. */
GArray *block_map_read(struct binary *binary, GError **error);
