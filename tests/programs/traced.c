/* Prints who traces it, as a constructor and as main see that, and calls work() 1,000 times. */
#include <stdio.h>
#include <stdlib.h>

static int early_tracer;

static int tracer(void)
{
	FILE *status = fopen("/proc/self/status", "r");
	char line[256];
	int pid = -1;

	while (fgets(line, sizeof(line), status))
		sscanf(line, "TracerPid: %d", &pid);
	fclose(status);
	return pid;
}

__attribute__((constructor)) static void look_early(void)
{
	early_tracer = tracer();
}

__attribute__((noipa)) long work(long x)
{
	return x + 1;
}

int main(void)
{
	long sum = 0;

	for (int i = 0; i < 1000; i++)
		sum = work(sum);
	printf("%d %d %ld\n", early_tracer, tracer(), sum);
	return 0;
}
