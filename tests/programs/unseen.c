/* Unless it is given a second argument, some of its code never runs. */
#include <stdio.h>
#include <stdlib.h>

volatile unsigned long total;

#define STEP(n) total += total >> (n);

/* The compiler inlines this, and keeps a copy for other files. */
void recover(unsigned long value)
{
	total ^= value;
	STEP(1) STEP(2) STEP(3) STEP(4) STEP(5) STEP(6) STEP(7) STEP(8)
}

__attribute__((noinline)) void complain(unsigned long value)
{
	printf("%lu\n", value);
}

__attribute__((noinline)) void work(unsigned long value, int is_troubled)
{
	total += value;
	if (is_troubled) {
		recover(value);
		if (total & 1)
			complain(value);
		total *= 3;
	} else {
		STEP(9)
	}
	total += 1;
}

int main(int argc, char **argv)
{
	for (unsigned long i = strtoul(argv[1], NULL, 10); i > 0; i--)
		work(i, argc > 2);
	return 0;
}
