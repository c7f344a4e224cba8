/* With parts.c: branches whose odds depend on the caller, and each way of getting to a function. */
#include <stdlib.h>

#include "parts.h"

volatile int sink;
void (*volatile handlers[2])(int) = {usual, unusual};

/* parts.c has one of this name too. */
APART static void helper(int x)
{
	sink = x;
}

/* So small that the IR map has it inlined. */
static void mark(int x)
{
	if (x % 8 == 0)
		sink = 8;
}

/* The binary has this inlined, but the IR map has not. */
static inline void route(int x)
{
	switch (x % 10) {
	case 0:
		rare(x);
		break;
	case 1:
		helper(x);
		sink = sink * 3 + sink * 5 + sink * 7;
		break;
	case 2:
		forward(x);
		sink = sink * 9 + sink * 11 + sink * 13;
		break;
	default:
		big(x, 2);
	}
	sink = sink * 15 + sink * 17 + sink * 19;
}

void (*volatile keep_route)(int) = route;

APART void serve(int count)
{
	for (int i = 0; i < count; i++) {
		route(i);
		mark(i);
		big(i, 5);
		handlers[i % 20 == 0](i);
	}
}

int main(int argc, char **argv)
{
	int numbers[] = {2, 1};

	serve(argc > 1 ? (int)strtol(argv[1], NULL, 10) : 1000);
	big(1, 3);
	qsort(numbers, 2, sizeof(*numbers), compare);
	sink = descend(3);
	return 0;
}
