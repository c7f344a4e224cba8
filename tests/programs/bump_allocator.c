/* An allocator that never reuses memory, so that tests can choose the flags for building one. */
#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define ARENA_SIZE (256 << 20)
#define PAGE_SIZE 4096

static _Alignas(PAGE_SIZE) char arena[ARENA_SIZE];
static atomic_size_t used;
static volatile size_t blocks;

/* A block's size is kept just before it. */
__attribute__((noinline)) static void *take(size_t alignment, size_t size)
{
	size_t step = alignment < sizeof(size_t) ? sizeof(size_t) : alignment;
	size_t start = size < ARENA_SIZE ? atomic_fetch_add(&used, size + 2 * step) : ARENA_SIZE;

	start += 2 * step - 1 - (start + step - 1) % step;
	if (start >= ARENA_SIZE || size > ARENA_SIZE - start)
		return NULL;
	memcpy(arena + start - sizeof(size), &size, sizeof(size));
	return arena + start;
}

/* Counting comes last, so that each allocating function has a frame and a return of its own. */
static void *counted(void *block)
{
	blocks = blocks + 1;
	return block;
}

void *malloc(size_t size)
{
	return counted(take(16, size));
}

void *calloc(size_t nmemb, size_t size)
{
	return counted(take(16, nmemb * size));
}

void *memalign(size_t alignment, size_t size)
{
	return counted(take(alignment, size));
}

void *aligned_alloc(size_t alignment, size_t size)
{
	return counted(take(alignment, size));
}

void *valloc(size_t size)
{
	return counted(take(PAGE_SIZE, size));
}

int posix_memalign(void **memptr, size_t alignment, size_t size)
{
	*memptr = counted(take(alignment, size));
	return *memptr ? 0 : ENOMEM;
}

void *realloc(void *ptr, size_t size)
{
	void *block = take(16, size);
	size_t old_size = ptr ? ((size_t *)ptr)[-1] : 0;

	if (block && ptr)
		memcpy(block, ptr, old_size < size ? old_size : size);
	return counted(block);
}

void free(void *ptr)
{
	blocks = blocks - (ptr != NULL);
}
