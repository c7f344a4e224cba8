/* Forks so many children, which end within a millisecond, and prints their CPU time in nanoseconds.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void compute_briefly(void)
{
	for (volatile int i = 0; i < 200000; i++)
		continue;
}

int main(int argc, char **argv)
{
	struct rusage usage;

	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--) {
		if (fork() == 0) {
			compute_briefly();
			_exit(0);
		}
		wait(NULL);
	}
	getrusage(RUSAGE_CHILDREN, &usage);
	printf("%ld\n", (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000000 +
				(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000);
}
