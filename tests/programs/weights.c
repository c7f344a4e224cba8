/* Known odds: one branch in 4, and one indirect call in 20, go the other way. */
#include <stdlib.h>

#define APART __attribute__((noinline))

volatile int sink;

APART int usual(int x)
{
	return sink = x;
}

APART int unusual(int x)
{
	return sink = -x;
}

int (*volatile targets[2])(int) = {usual, unusual};

static inline void sometimes(int x)
{
	if (x % 4 == 0)
		sink += x;
}

APART int work(int x)
{
	sometimes(x);
	return targets[x % 20 == 0](x) + 1;
}

APART int never(int x)
{
	return x > 3 ? work(x) : sink;
}

int main(int argc, char **argv)
{
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1000;

	for (long i = 0; i < count; i++)
		work((int)(i & 0xfffffff));
	return 0;
}
