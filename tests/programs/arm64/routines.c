/* Calls the C library's routines for strings, numbers and sorting, and uses atomics and the clock.
 */
#define _GNU_SOURCE
#include <math.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TEXT_SIZE 1500
#define TAG (0x5aULL << 56)

/* As functions of their own, these sign and authenticate their return addresses. */
#define ROUTINE static __attribute__((noinline))

static char text[TEXT_SIZE], copy[2 * TEXT_SIZE];
static volatile uint64_t sink;

ROUTINE void use_strings(char *from, char *to, size_t length)
{
	int letter = 'a' + rand() % 30;

	memset(to, rand() % 2 * letter, length + 1);
	memcpy(to, from, length);
	to[length] = 0;
	memmove(to + rand() % 8, to + rand() % 8, length / 2);
	sink += strlen(to) + strnlen(to, length / 2) + !memchr(to, letter, length);
	sink += !strchr(to, letter) + !strrchr(to, letter) + !memrchr(to, letter, length);
	sink += (strcmp(to, from) < 0) + (strncmp(to, from, length) < 0) +
		(memcmp(to, from, length) < 0);
	sink += !strstr(to, "abc") + strspn(to, "abcdef") + (strchrnul(to, letter) - to);
	sink += stpcpy(to + length + 1, to) - to;
}

static int compare(const void *a, const void *b)
{
	return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

ROUTINE void use_numbers(void)
{
	char printed[100];
	float sorted[8];
	double number = rand() / 977.0;

	for (size_t i = 0; i < sizeof(sorted) / sizeof(*sorted); i++)
		sorted[i] = rand() / 3.0F;
	qsort(sorted, sizeof(sorted) / sizeof(*sorted), sizeof(*sorted), compare);
	snprintf(printed, sizeof(printed), "%.5g %-6d %#lx", number, rand(), sink);
	sink += strtod(printed, NULL) > sqrt(number) * log(number + 1) + sin(number) + sorted[1];
}

ROUTINE void use_atomics(void)
{
	static _Atomic uint64_t counter;
	static _Atomic uint16_t flags;
	static _Atomic unsigned __int128 pair;
	uint64_t expected = atomic_fetch_add(&counter, 1) + rand() % 2;
	unsigned __int128 old = 0;

	sink += atomic_compare_exchange_strong(&counter, &expected, expected + 2);
	sink += atomic_fetch_or(&flags, rand()) + atomic_exchange(&flags, rand() % 4);
	while (!atomic_compare_exchange_weak(&pair, &old, old + ((unsigned __int128)1 << 63)))
		continue;
}

/* As the vDSO reads it. The emulator of user mode has no vDSO. */
ROUTINE void use_clock(void)
{
	uint64_t ticks, frequency;

	__asm__ volatile("isb; mrs %0, cntvct_el0; mrs %1, cntfrq_el0"
			 : "=r"(ticks), "=r"(frequency));
	if (ticks * 1000000 / frequency % 2)
		sink++;
}

/* The forms that compilers do not emit for C. */
ROUTINE void use_signed_pointers(void)
{
#ifdef __ARM_FEATURE_PAUTH
	__asm__ volatile("adr x17, 1f; mov x16, sp; pacia1716; braa x17, x16;"
			 "1: adr x17, 2f; pacizb x17; blrabz x17;"
			 "2: xpaci x17; pacda x17, x16; autda x17, x16; pacib1716; autib1716;"
			 :
			 :
			 : "x16", "x17", "x30");
#endif
}

int main(void)
{
	for (size_t i = 0; i < TEXT_SIZE - 1; i++)
		text[i] = 'a' + i * i % 26;
	for (unsigned round = 0;; round++) {
		char *to = (char *)((uintptr_t)copy + rand() % 64 + round % 2 * TAG);

		use_strings(text + rand() % 64, to, rand() % (round % 8 ? 80 : TEXT_SIZE - 100));
		use_atomics();
		use_signed_pointers();
		if (round % 4 == 0)
			use_numbers();
		if (round % 8 == 1)
			use_clock();
	}
}
