/* Every way of calling, from several threads. It does the same work each time that it runs. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))
#define THREADS 3

static volatile long sink;
static jmp_buf escape;

APART long leaf(long x)
{
	return x * 3 + 1;
}

APART long other_leaf(long x)
{
	return x ^ 5;
}

APART long recurse(long n)
{
	sink = n;
	return n < 2 ? n : recurse(n - 1) ^ recurse(n - 2) * 3;
}

static long (*volatile pointers[])(long) = {leaf, other_leaf, labs};

APART long call_indirectly(long x)
{
	return pointers[x % 3](x) + 1;
}

APART long jump_directly(long x)
{
	return x % 3 ? leaf(x + 1) : other_leaf(x);
}

APART long jump_indirectly(long x)
{
	return pointers[x % 3](x);
}

APART long jump_twice(long x)
{
	return jump_directly(x + 2);
}

APART int compare(const void *a, const void *b)
{
	return (int)(*(const long *)a - *(const long *)b);
}

APART int compare_by_jump(const void *a, const void *b)
{
	return compare(b, a);
}

APART void sort(long *numbers, size_t count, int (*order)(const void *, const void *))
{
	qsort(numbers, count, sizeof(*numbers), order);
}

APART void dive(int depth)
{
	if (depth == 0)
		longjmp(escape, 1);
	if (depth > 0)
		dive(depth - 1);
	sink = depth;
}

__attribute__((cold, noinline)) void complain(long x)
{
	sink = x;
}

APART long with_cold_part(long x)
{
	long sum = leaf(x);

	if (x % 7 == 0) {
		complain(x);
		sum += other_leaf(sum);
	}
	return sum + leaf(sum);
}

APART long choose(long x)
{
	switch (x % 9) {
	case 0:
		return leaf(x) + 2;
	case 1:
		sink = 4;
		__attribute__((fallthrough));
	case 2:
		return other_leaf(x);
	case 3:
		complain(x);
		return x * 9;
	case 5:
		return sink + 5;
	case 6:
		return sink * x;
	default:
		return -1;
	}
}

APART long interpret(const unsigned char *code)
{
	static const void *const labels[] = {&&add, &&twice, &&call, &&end};
	long value = 1;

	goto *labels[*code++];
add:
	value += 3;
	goto *labels[*code++];
twice:
	value *= 2;
	goto *labels[*code++];
call:
	value = other_leaf(value);
	goto *labels[*code++];
end:
	return value;
}

APART void on_signal(int number)
{
	sink = leaf(number);
}

APART void never_called(void)
{
	puts("never");
}

APART void leave(int status)
{
	if (sink != -12345)
		exit(status);
	never_called();
}

static void *work(void *unused)
{
	for (long i = 0; i < 40; i++)
		sink = call_indirectly(i) + jump_directly(i) + jump_indirectly(i) + jump_twice(i) +
		       with_cold_part(i) + choose(i);
	sink = recurse(7) + interpret((const unsigned char[]){0, 1, 1, 2, 0, 0, 2, 1, 3});
	return unused;
}

int main(void)
{
	long numbers[] = {5, 3, 9, 1, 7, 2, 8};
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	sort(numbers, 7, compare);
	sort(numbers, 7, compare_by_jump);
	for (volatile int i = 0; i < 4; i++) {
		if (!setjmp(escape))
			dive(i);
	}
	signal(SIGUSR2, on_signal);
	raise(SIGUSR2);
	leave(0);
	return 1;
}
