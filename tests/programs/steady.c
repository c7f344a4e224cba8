/* steady MS: calls leaf() all the time and step() now and then, and prints the calls of leaf(). */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifndef LEAVES_PER_STEP
#define LEAVES_PER_STEP 100
#endif
#define STEPS_PER_ROUND (100000 / LEAVES_PER_STEP)

static volatile unsigned long sink;

__attribute__((noipa)) unsigned long leaf(unsigned long x)
{
	for (int i = 0; i < 50; i++)
		x = x * 5 + 1;
	return x;
}

__attribute__((noipa)) void step(void)
{
	for (int i = 0; i < LEAVES_PER_STEP; i++)
		sink = leaf(sink);
}

int main(int argc, char **argv)
{
	long end = argc == 2 ? strtol(argv[1], NULL, 10) * (CLOCKS_PER_SEC / 1000) : 0, steps = 0;

	for (; clock() < end; steps += STEPS_PER_ROUND) {
		for (int i = 0; i < STEPS_PER_ROUND; i++)
			step();
	}
	printf("%ld\n", steps * LEAVES_PER_STEP);
	return 0;
}
