#include "layout.h"

MARKER(left_odd)
MARKER(idle_left_even)

/* right.c has one with the same name and the same blocks, which goes the other way. */
ALONE static void twin(long x)
{
	if (x & 1)
		left_odd();
	else
		idle_left_even();
	sink += x;
}

#ifdef WITH_ALIAS
void alias_of_twin(long x) __attribute__((weak, alias("twin")));
#endif

ALONE void run_left(long x)
{
	twin(x);
	sink++;
}
