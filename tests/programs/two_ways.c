/*
 * `leaf` goes left in 15 of 16 calls from `lefty`, and in 1 of 16 from `righty`. `apply` calls
 * `add` for the one and `subtract` for the other. The helpers are too large for clang to inline
 * without a profile.
 */
#include <stdlib.h>

#define APART __attribute__((noinline))
#define TWICE(code) code code
#define MIX(factor) TWICE(TWICE(TWICE(sink = sink * (factor) + 1;)))

volatile unsigned long sink;

APART void left(void){MIX(3)}

APART void right(void){MIX(5)}

APART void add(void){MIX(7)}

APART void subtract(void)
{
	MIX(9)
}

void (*volatile operations[])(void) = {add, subtract};

void leaf(int goes_left, void (*operation)(void))
{
	if (goes_left) {
		left();
		MIX(11)
		MIX(13)
	} else {
		MIX(17)
		MIX(19)
		right();
	}
	operation();
	sink++;
}

APART void lefty(long round)
{
	leaf(round % 16 != 0, operations[0]);
	sink++;
}

/* This is a tail call, so sampled stacks lack `righty`. */
APART void righty(long round)
{
	leaf(round % 16 == 0, operations[1]);
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1600;

	for (long round = 0; round < rounds; round++) {
		lefty(round);
		righty(round);
	}
	return 0;
}
