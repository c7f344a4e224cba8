/*
 * bystander FILE: only reads the clock, and adds up the gaps in it, which are interrupts. The sums
 * lie in FILE, so that they can be read while this is stopped.
 */
#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>

/* Shorter gaps are cache misses, and in longer ones the host has taken the CPU away. */
#define SHORTEST_GAP_NS 500
#define LONGEST_GAP_NS 700000

/* The kernel's own tick comes this close to each multiple of its period. */
#define TICK_EARLY_NS 10000
#define TICK_LATE_NS 60000

struct sums {
	uint64_t elapsed_ns, lost_ns;
};

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static long count_switches(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

int main(int argc, char **argv)
{
	struct timespec tick;
	long switches = 0;

	if (argc != 2)
		errx(2, "usage: bystander FILE");

	volatile struct sums *sums = mmap(NULL, sizeof(*sums), PROT_READ | PROT_WRITE, MAP_SHARED,
					  open(argv[1], O_RDWR), 0);
	if (sums == MAP_FAILED)
		err(1, "%s", argv[1]);
	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	for (uint64_t last = now_ns();;) {
		uint64_t start = last, gap = (last = now_ns()) - start;

		if (gap < SHORTEST_GAP_NS) {
			sums->elapsed_ns += gap;
			continue;
		}

		/* Neither another process's turn nor the kernel's tick is a loss. */
		bool is_tick =
			(start + TICK_EARLY_NS) % tick.tv_nsec < TICK_EARLY_NS + TICK_LATE_NS;
		long before = switches;
		switches = count_switches();
		if (switches == before && !is_tick && gap <= LONGEST_GAP_NS) {
			sums->elapsed_ns += gap;
			sums->lost_ns += gap;
		}
		last = now_ns();
	}
}
