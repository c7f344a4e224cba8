/* Orders pieces of code, which are basic blocks or functions, so that control stays close by. */
#pragma once

#include "base/array.h"

struct piece {
	uint64_t size;
	double weight; /* How many of its bytes ran, counting each run. */
};

/* A jump or a call. */
struct piece_link {
	uint32_t from, to;
	uint64_t offset; /* Where in the first piece control leaves. It arrives at a first byte. */
	double count;
	/* What each execution saves if the second piece follows the first, in taken branches. */
	double fall_through_gain;
};

enum piece_kind {
	PIECES_ARE_BLOCKS, /* The first piece is the function's entry, and stays first. */
	PIECES_ARE_FUNCTIONS,
};

/* Returns the index of each piece once, as uint32_t, in the new order. */
GArray *pieces_order(GArray *pieces, GArray *links, enum piece_kind kind);
