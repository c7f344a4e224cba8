/* For five seconds, reads the clocks before each short piece of work, and branches on the time. */
#include <math.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define SECOND_NS 1000000000L
#define WORK_STEPS 300

static volatile unsigned long work;

/* Constants would stay in vector registers, which a trace cannot read. */
static volatile double second_us = 1e6, threshold = 0.7;

static long nanoseconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * SECOND_NS + now.tv_nsec;
}

int main(void)
{
	long end = nanoseconds(CLOCK_MONOTONIC) + 5 * SECOND_NS;

	for (long now = 0; now < end;) {
		struct timeval day;
		long coarse = nanoseconds(CLOCK_MONOTONIC_COARSE);

		now = nanoseconds(CLOCK_MONOTONIC);
		gettimeofday(&day, NULL);
		/* This hardly ever holds, and the system call shows a trace that thinks it does. */
		if (labs(now - coarse) > SECOND_NS / 2)
			getppid();
		if (sqrt(day.tv_usec / second_us) > threshold)
			work++;
		for (int i = 0; i < WORK_STEPS; i++)
			work = work * 5 + 1;
	}
	return 0;
}
