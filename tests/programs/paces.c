/*
 * paces MODE MS: runs code that is hard to count from samples for that much CPU time, and prints
 * how often it called each function. With -DCOUNTERS the functions count their own calls in memory.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define ROUND 20000
#define NODES (1 << 24)

struct counters {
	long fast, slow, real, rare;
};

static struct counters own_counters;
static struct counters *counters = &own_counters;
static volatile unsigned long sink;
static unsigned *nodes;

#ifdef COUNTERS
#define COUNT(name) counters->name++
#else
#define COUNT(name) (void)0
#endif

static unsigned long churn(unsigned long x, int steps)
{
	for (int i = 0; i < steps; i++)
		x = x * 5 + 1;
	return x;
}

__attribute__((noipa)) void fast(void)
{
	COUNT(fast);
	sink = churn(sink, 40);
}

__attribute__((noipa)) void rare(void)
{
	COUNT(rare);
	sink = churn(sink, 8);
}

/* Each call waits for memory. */
__attribute__((noipa)) unsigned slow(unsigned node)
{
	COUNT(slow);
	return nodes[node];
}

/* Its number never leaves a vector register. */
__attribute__((noipa)) double real(double x)
{
	COUNT(real);
	for (int i = 0; i < 8; i++) {
		if (x > 1e6)
			sink = x -= 999999;
		x += 3;
	}
	return x;
}

static void run_fast(void)
{
	for (int i = 0; i < ROUND; i++) {
		fast();
		if (i % 100 == 0)
			rare();
	}
}

static void run_slow(void)
{
	static unsigned node;

	/* A full cycle through all nodes, in an order that no prefetcher follows. */
	if (!nodes && (nodes = malloc(NODES * sizeof(*nodes)))) {
		for (unsigned i = 0; i < NODES; i++)
			nodes[i] = (i * 1664525 + 1013904223) % NODES;
	}
	for (int i = 0; i < ROUND; i++)
		node = slow(node);
}

static void run_real(void)
{
	static double x = 1;

	for (int i = 0; i < ROUND; i++)
		x = real(x);
}

static void run_fast_after_system_calls(void)
{
	for (int i = 0; i < ROUND; i++) {
		sink += getppid();
		fast();
		sink = churn(sink, 1500);
		if (i % 100 == 0)
			rare();
	}
}

/* Two processes add to the same counters, and each prints its own calls. */
static pid_t share_counters(void)
{
	counters = mmap(NULL, sizeof(*counters), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			-1, 0);
	return fork();
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;

	const char *mode = argv[1];
	long end = strtol(argv[2], NULL, 10) * (CLOCKS_PER_SEC / 1000), rounds = 0;
	pid_t child = strcmp(mode, "shared") == 0 ? share_counters() : -1;

	for (; clock() < end; rounds++) {
		if (strcmp(mode, "system-calls") == 0)
			run_fast_after_system_calls();
		else
			run_fast();
		if (strcmp(mode, "slow") == 0)
			run_slow();
		if (strcmp(mode, "real") == 0)
			run_real();
	}
	if (child > 0 && wait(NULL) < 0)
		return 1;
	printf("fast %ld\nrare %ld\n", rounds * ROUND, rounds * ROUND / 100);
	if (strcmp(mode, "slow") == 0 || strcmp(mode, "real") == 0)
		printf("%s %ld\n", mode, rounds * ROUND);
	return 0;
}
