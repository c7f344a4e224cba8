/* timed SECONDS: reads every clock before each short piece of work, and branches on what it read.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

#define WORK_STEPS 100
#define LONGEST_LAG_NS 20000000

static volatile unsigned long work;

static long nanoseconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* sched_getcpu() would read it from memory, and not ask the vDSO. */
static unsigned current_cpu(void)
{
	unsigned cpu;

	getcpu(&cpu, NULL);
	return cpu;
}

int main(int argc, char **argv)
{
	long end = nanoseconds(CLOCK_MONOTONIC) + (argc > 1 ? atol(argv[1]) : 1) * 1000000000;
	unsigned long long cycles = __rdtsc();
	unsigned cpu = current_cpu();

	for (long now = 0; now < end;) {
		struct timeval day;
		long coarse = nanoseconds(CLOCK_MONOTONIC_COARSE);

		now = nanoseconds(CLOCK_MONOTONIC);
		gettimeofday(&day, NULL);
		/* These hardly ever hold, and the system call shows a trace that thinks they do. */
		if (labs(now - coarse) > LONGEST_LAG_NS || labs(time(NULL) - day.tv_sec) > 1 ||
		    __rdtsc() - cycles > 10ULL * LONGEST_LAG_NS || current_cpu() != cpu) {
			getppid();
			cpu = current_cpu();
		}
		cycles = __rdtsc();
		if (sqrt(day.tv_usec / 1e6) > 0.7)
			work++;
		for (int i = 0; i < WORK_STEPS; i++)
			work = work * 5 + 1;
	}
	return 0;
}
