#include "layout.h"

MARKER(idle_right_odd)
MARKER(right_even)
MARKER(idle_promoted)

ALONE static void twin(long x)
{
	if (x & 1)
		idle_right_odd();
	else
		right_even();
	sink += x;
}

ALONE void run_right(long x)
{
	twin(x);
	sink++;
}

/* ThinLTO inlines its caller into main.c, and so renames it to promoted.llvm.HASH. */
ALONE static void promoted(long x)
{
	if (x < 0)
		idle_promoted();
	sink += x;
}

void run_imported(long x)
{
	promoted(x);
}
