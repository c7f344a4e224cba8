/* Handles that many requests, and prints a checksum. */
#include <stdio.h>
#include <stdlib.h>

#ifndef RELEASE
#define RELEASE 1
#endif

unsigned long handle(unsigned long request);

volatile unsigned long errors;

static __attribute__((noinline)) unsigned long serve(unsigned long sum, unsigned long request)
{
	if (request % 1000 == 999)
		errors++;
	return sum * (5 + 2 * RELEASE) + handle(request);
}

int main(int argc, char **argv)
{
	unsigned long count = argc > 1 ? strtoul(argv[1], NULL, 10) : 1000, sum = 0;

	for (unsigned long i = 0; i < count; i++)
		sum = serve(sum, i);
	printf("%lx\n", sum);
	return 0;
}
