/* Linked with .far at a distant address, its calls and tail calls go through veneers on arm64. */
#include <stdlib.h>

#define APART __attribute__((noinline))

volatile int sink;

APART int near(int x)
{
	return sink += x;
}

APART __attribute__((section(".far"))) int far(int x)
{
	return near(x ^ sink);
}

int main(int argc, char **argv)
{
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1000;

	for (long i = 0; i < count; i++)
		sink = far((int)(i & 0xff)) & 0xff;
	return 0;
}
