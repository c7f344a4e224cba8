// Stands for an allocator that takes hints: prints each block's mebibytes and its hint.
#include <cstdio>
#include <new>

enum class __hot_cold_t : unsigned char {
}; // NOLINT(bugprone-reserved-identifier)

void *operator new[](size_t size, __hot_cold_t hint)
{
	printf("%zu %d\n", size >> 20, static_cast<int>(hint));
	return operator new[](size);
}
