/* The ways of allocations.cpp that C has, for a C library that comes without C++. */
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

enum {
	ROUNDS = 50,
	KEPT = 5
};

static void *volatile last;
static const char *volatile text = "seven..";

#define WAY(name, allocate)                                                                        \
	APART void name(void)                                                                      \
	{                                                                                          \
		for (int i = 0; i < ROUNDS; i++) {                                                 \
			last = allocate;                                                           \
			if (i >= KEPT)                                                             \
				free(last);                                                        \
		}                                                                                  \
	}

static inline __attribute__((always_inline)) void *aligned_by_pointer(size_t size)
{
	void *block = NULL;

	return posix_memalign(&block, 256, size) == 0 ? block : NULL;
}

WAY(by_malloc, malloc(24))
WAY(by_big_malloc, malloc(3000000))
WAY(by_calloc, calloc(10, 4))
WAY(by_big_calloc, calloc(1000, 9))
WAY(by_memalign, memalign(64, 200))
WAY(by_loose_memalign, memalign(8, 208))
WAY(by_aligned_alloc, aligned_alloc(128, 384))
WAY(by_posix_memalign, aligned_by_pointer(500))
WAY(by_valloc, valloc(600))
WAY(by_strdup, strdup(text))

/* It grows in place, by a copy, and in the end by remapping. */
APART void *by_realloc(void *result)
{
	last = NULL;
	for (size_t i = 1; i <= ROUNDS; i++)
		last = realloc(last, 100 * i * i);
	return result;
}

int main(void)
{
	void (*const ways[])(void) = {
		by_malloc,	   by_big_malloc,    by_calloc,		by_big_calloc, by_memalign,
		by_loose_memalign, by_aligned_alloc, by_posix_memalign, by_valloc,     by_strdup};
	pthread_t thread;

	for (size_t i = 0; i < sizeof(ways) / sizeof(*ways); i++)
		ways[i]();
	return pthread_create(&thread, NULL, by_realloc, NULL) || pthread_join(thread, NULL);
}
