#include "parts.h"

#define TEN(code) code code code code code code code code code code
/* Too much for ThinLTO to import of its own accord. */
#define BULK TEN(TEN(sink = sink + x;))

APART static void helper(int x)
{
	sink = -x;
}

void rare(int x)
{
	sink = x + 1;
}

void big(int x, int period)
{
	if (x % period == 0)
		helper(x);
	BULK
}

void usual(int x)
{
	BULK
}

void unusual(int x)
{
	sink = x + 2;
	BULK
}

/* Ends in a tail call. */
void forward(int x)
{
	big(x, 4);
}

APART int descend(int depth)
{
	if (depth > 0)
		sink = descend(depth - 1);
	return sink;
}

int compare(const void *a, const void *b)
{
	helper(0);
	return *(const int *)a - *(const int *)b;
}

void never(int x)
{
	BULK
}
