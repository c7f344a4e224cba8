/* counter MS: for that much CPU time, calls a function that counts its calls, and prints them. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define CALLS_PER_ROUND 20000
#define WORK 40

static long calls;

__attribute__((noinline)) static void counted(void)
{
	calls++;
	for (int step = 0; step < WORK; step++)
		__asm__ volatile("" ::: "memory");
}

int main(int argc, char **argv)
{
	long end = argc == 2 ? strtol(argv[1], NULL, 10) * (CLOCKS_PER_SEC / 1000) : 0;

	while (clock() < end) {
		for (int i = 0; i < CALLS_PER_ROUND; i++)
			counted();
	}
	printf("%ld\n", calls);
	return 0;
}
