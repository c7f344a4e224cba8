/* `no` has no code, so it has the address of `worker`, and unwinding rules for no bytes there. */
#include <stdlib.h>

#define APART __attribute__((noinline))

volatile long sink;

APART void spin(long steps)
{
	for (long i = 0; i < steps; i++)
		sink = sink * 3 + i;
}

APART void no(void)
{
	__builtin_unreachable();
}

APART void worker(long steps)
{
	spin(steps);
	sink++;
}

int main(int argc, char **argv)
{
	worker(argc > 1 ? strtol(argv[1], NULL, 10) : 1);
	return 0;
}
