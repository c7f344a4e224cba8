/* Every way to allocate. Each function asks for its own size, and keeps the first KEPT blocks. */
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <malloc.h>
#include <new>
#include <sched.h>
#include <thread>
#include <unistd.h>
#include <vector>

#define APART extern "C" __attribute__((noinline))

static const int ROUNDS = 50, KEPT = 5;
static void *volatile last;

struct alignas(128) Aligned {
	char bytes[1280];
};

struct Plain {
	char bytes[112];
};

#define WAY(name, allocate, release)                                                               \
	APART void name()                                                                          \
	{                                                                                          \
		for (int i = 0; i < ROUNDS; i++) {                                                 \
			auto *block = allocate;                                                    \
			last = block;                                                              \
			if (i >= KEPT)                                                             \
				(release);                                                         \
		}                                                                                  \
	}

static inline __attribute__((always_inline)) void *aligned_by_pointer(size_t size)
{
	void *block = nullptr;

	return posix_memalign(&block, 256, size) == 0 ? block : nullptr;
}

WAY(by_malloc, malloc(24), free(block))
WAY(by_big_malloc, malloc(3000000), free(block))
WAY(by_calloc, calloc(10, 4), free(block))
WAY(by_big_calloc, calloc(1000, 9), free(block))
WAY(by_memalign, memalign(64, 200), free(block))
WAY(by_loose_memalign, memalign(8, 208), free(block))
WAY(by_aligned_alloc, aligned_alloc(128, 384), free(block))
WAY(by_posix_memalign, aligned_by_pointer(500), free(block))
WAY(by_valloc, valloc(600), free(block))
WAY(by_new, new Plain, delete block)
WAY(by_new_array, new char[700], delete[] block)
WAY(by_nothrow_new, new (std::nothrow) char[800], delete[] block)
WAY(by_aligned_new, new Aligned, delete block)

APART void by_realloc()
{
	last = nullptr;
	for (int i = 1; i <= ROUNDS; i++)
		last = realloc(last, 1000 * static_cast<size_t>(i));
}

APART void failing()
{
	static volatile size_t too_much = SIZE_MAX / 2;

	last = malloc(too_much);
	last = nullptr;
}

APART void short_lived()
{
	last = malloc(1000);
	free(last);
}

APART void long_lived()
{
	last = malloc(1000);
	usleep(300000); // Sleeps because the block's lifetime is what is measured.
	free(last);
}

static void move_to(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	sched_setaffinity(0, sizeof(set), &set);
}

APART void migrating()
{
	move_to(0);
	last = malloc(1000);
	move_to(1);
	free(last);
}

APART void many(long count, size_t size)
{
	for (long i = 0; i < count; i++) {
		void *volatile block = malloc(size);

		free(block);
	}
}

int main(int argc, char **argv)
{
	if (argc == 2) {
		puts("ready");
		fflush(stdout);
		getchar();
	} else if (argc > 2) {
		std::vector<std::thread> threads;

		threads.reserve(argc);
		for (int i = 2; i < argc; i++)
			threads.emplace_back(many, atol(argv[1]), atol(argv[i]));
		for (auto &thread : threads)
			thread.join();
		return 0;
	}
	for (auto way :
	     {by_malloc, by_big_malloc, by_calloc, by_big_calloc, by_memalign, by_loose_memalign,
	      by_aligned_alloc, by_posix_memalign, by_valloc, by_new, by_new_array, by_nothrow_new,
	      by_aligned_new, by_realloc, failing, short_lived, long_lived, migrating})
		way();
	puts("done");
}
