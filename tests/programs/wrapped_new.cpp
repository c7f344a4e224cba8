// With LIBRARY, functions that end in a jump towards `new`; without, a program that calls them.
#include <cstdlib>

#define APART __attribute__((noinline))

extern "C" {
void *wrapper(size_t size), *either(size_t size);

#ifdef LIBRARY
APART void *inner(size_t size)
{
	return new char[size];
}

APART void *wrapper(size_t size)
{
	return inner(size + 1);
}

APART void *either(size_t size)
{
	return size % 2 ? inner(size) : malloc(size);
}
#else
void *volatile kept;

APART void one_way()
{
	kept = wrapper(100);
}

APART void two_ways()
{
	kept = either(200);
}

int main()
{
	one_way();
	two_ways();
	return 0;
}
#endif
}
