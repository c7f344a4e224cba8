/* After a line of input, runs the codecs once, and prints the seconds taken. */
#include <time.h>

#include "codecs.h"

int main(void)
{
	struct timespec start, end;

	paint(1);
	getchar();
	clock_gettime(CLOCK_MONOTONIC, &start);
	run_codecs();
	clock_gettime(CLOCK_MONOTONIC, &end);
	printf("%f\n", end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) / 1e9);
	return 0;
}
