/*
 * gaps THREADS PATTERN: a target that measures the time taken from it. Each thread makes short
 * calls all over a large body of code, and adds up the gaps in its clock between them.
 *
 * Each line of input is answered with the seconds spent working and in gaps since the last one.
 * After the line "turn", functions that never ran are as hot as the rest; PATTERN is "busy", or
 * "bursty" to work 2 ms in every 10.
 */
#include <err.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <x86intrin.h>

#ifndef FUNCTIONS
#define FUNCTIONS 32768
#endif
#define FUNCTION_SIZE 64
#define HOT_EVERY 16
#define CALLS_PER_BATCH 1024
#define MAX_THREADS 64

/* Shorter gaps are cache misses, and longer ones are another thread's turn. */
#define SHORTEST_GAP_NS 500
#define LONGEST_GAP_NS 700000

#define TEXT(x) #x
#define NUMBER(x) TEXT(x)

/* clang-format off */
__asm__(".text\n.p2align 6\nfunctions:\n"
	".macro function\n"
	".type f\\@,@function\nf\\@: push %rbx; mov %rdi,%rax; test $1024,%edi; je 1f; rol $5,%rax\n"
	"1: imul $77,%rax,%rbx; test $64,%edi; jne 2f; add %rbx,%rax\n"
	"2: add $12345,%rax; pop %rbx; ret\n.size f\\@,.-f\\@\n.p2align 6\n"
	".endm\n"
	".rept " NUMBER(FUNCTIONS) "\nfunction\n.endr\n");
/* clang-format on */

extern char functions[];

static struct account {
	_Alignas(64) volatile uint64_t worked, lost;
} accounts[MAX_THREADS];

static volatile unsigned neighbour;
static double ticks_per_ns;
static int is_bursty;

/* It never branches on the clock, since that would end look-ahead's traces early. */
static uint64_t work_a_batch(struct account *account, uint64_t seed)
{
	uint64_t shortest = SHORTEST_GAP_NS * ticks_per_ns, longest = LONGEST_GAP_NS * ticks_per_ns;
	uint64_t last = __rdtsc(), worked = 0, lost = 0;

	for (int i = 0; i < CALLS_PER_BATCH; i++) {
		seed = seed * 6364136223846793005 + 1;

		size_t index = (seed >> 40) % (FUNCTIONS / HOT_EVERY) * HOT_EVERY + neighbour;
		((uint64_t(*)(uint64_t))(functions + index * FUNCTION_SIZE))(seed >> 20);

		uint64_t now = __rdtsc(), gap = now - last;
		gap &= (int64_t)(gap - longest) >> 63;
		worked += gap;
		lost += gap & (int64_t)(shortest - gap) >> 63;
		last = now;
	}
	account->worked += worked;
	account->lost += lost;
	return seed;
}

static void *work(void *data)
{
	struct account *account = data;

	for (uint64_t seed = (uintptr_t)data;;) {
		for (uint64_t end = account->worked + 2e6 * ticks_per_ns; account->worked < end;)
			seed = work_a_batch(account, seed);
		if (is_bursty)
			nanosleep(&(struct timespec){.tv_nsec = 8000000}, NULL);
	}
	return NULL;
}

static double measure_ticks_per_ns(void)
{
	struct timespec start, end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	uint64_t ticks = __rdtsc();
	nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
	clock_gettime(CLOCK_MONOTONIC, &end);
	return (__rdtsc() - ticks) /
	       (1e9 * (end.tv_sec - start.tv_sec) + end.tv_nsec - start.tv_nsec);
}

int main(int argc, char **argv)
{
	long threads = argc == 3 ? strtol(argv[1], NULL, 10) : -1;
	uint64_t worked_before = 0, lost_before = 0;
	pthread_t thread;
	char line[64];

	if (threads < 0 || threads > MAX_THREADS)
		errx(2, "usage: gaps THREADS busy|bursty");
	is_bursty = strcmp(argv[2], "bursty") == 0;
	ticks_per_ns = measure_ticks_per_ns();
	for (long i = 0; i < threads; i++)
		pthread_create(&thread, NULL, work, &accounts[i]);
	while (fgets(line, sizeof(line), stdin)) {
		uint64_t worked = 0, lost = 0;

		neighbour |= strcmp(line, "turn\n") == 0;
		for (long i = 0; i < threads; i++) {
			worked += accounts[i].worked;
			lost += accounts[i].lost;
		}
		printf("%.9f %.9f\n", (worked - worked_before) / ticks_per_ns / 1e9,
		       (lost - lost_before) / ticks_per_ns / 1e9);
		fflush(stdout);
		worked_before = worked;
		lost_before = lost;
	}
	return 0;
}
