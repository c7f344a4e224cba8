#include <stdio.h>
#include <stdlib.h>

#include "layout.h"

#define ROUNDS 1000

volatile long sink;

MARKER(usual)
MARKER(idle_first)
MARKER(seldom)
MARKER(idle_error)

/* The hint is wrong, so the compiler puts the usual way last. */
ALONE static void misjudged(long x)
{
	if (__builtin_expect(x % 8 != 0, 0))
		usual();
	else
		seldom();
	if (x < 0)
		idle_error();
	sink += x;
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : ROUNDS;

	for (long i = 0; i < rounds; i++) {
		misjudged(i);
		run_left(2 * i + 1);
		run_right(2 * i);
		run_imported(i);
	}
	printf("%ld\n", sink);
	return 0;
}
