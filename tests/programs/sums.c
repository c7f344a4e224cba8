/* Keeps a counter, and a sum whose terms are mostly one and so looks like a counter for a while. */
#include <stdlib.h>

#define STIRS 150
#define LARGE_TERM 200
#define LARGE_TERM_ODDS 64

static volatile unsigned long calls = 1 << 20, sum = 1 << 20, state = 1;

__attribute__((noinline)) void count(void)
{
	calls++;
}

__attribute__((noinline)) void add(unsigned long term)
{
	sum += term;
}

int main(int argc, char **argv)
{
	for (long rounds = argc > 1 ? atol(argv[1]) : 0; rounds > 0; rounds--) {
		for (int i = 0; i < STIRS; i++)
			state = state * 5 + 12345;
		count();
		add(rounds % LARGE_TERM_ODDS ? 1 : LARGE_TERM);
	}
	return 0;
}
