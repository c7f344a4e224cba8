/* `heavy` makes three quarters of the calls of `spin`, and `light` the rest. */
#include <stdlib.h>

#define APART __attribute__((noinline))

volatile long sink;

static inline void step(long x)
{
	sink = sink * 3 + x; /* The hot line. */
}

APART void spin(long steps)
{
	for (long i = 0; i < steps; i++)
		step(i);
}

APART void light(long steps)
{
	spin(steps);
	sink++;
}

APART void heavy(long steps)
{
	for (int i = 0; i < 3; i++)
		spin(steps);
	sink--;
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1000000;

	for (long i = 0; i < rounds; i++) {
		light(argc + 60);
		heavy(argc + 60);
	}
	return 0;
}
