/*
 * prologues MS: for that much CPU time, calls functions whose first instructions are hard on a
 * hardware breakpoint, and prints how often it called each. With -DBYSTANDER, plain() makes a
 * system call from the address that has its breakpoint otherwise.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define CALLS_PER_ROUND 2000
#ifndef WORK
#define WORK 150
#endif

#ifdef BYSTANDER
#define SECOND_OF_PLAIN "svc #0"
#else
#define SECOND_OF_PLAIN "mov x1, x0"
#endif

#define FUNCTION(name, code)                                                                       \
	void name(long *word);                                                                     \
	__asm__(".pushsection .text\n.balign 4\n.globl " #name "\n.type " #name                    \
		", %function\n" #name ": " code "\nret\n.size " #name ", . - " #name               \
		"\n.popsection")

/* 173 is getppid. */
FUNCTION(plain, "mov x8, #173; " SECOND_OF_PLAIN "; mov x2, x1");
FUNCTION(branches_first, "cbz x0, 1f; mov x1, x0; 1:");
FUNCTION(system_call, "mov x8, #173; svc #0");
/* A word that rose by 1 would be taken for a counter, and then few trials would be made. */
FUNCTION(exclusive, "1: ldxr x1, [x0]; add x1, x1, #2; stxr w2, x1, [x0]; cbnz w2, 1b");
FUNCTION(loops_at_once, "mov x1, #3; 1: subs x1, x1, #1; b.ne 1b");

int main(int argc, char **argv)
{
	long end = argc == 2 ? strtol(argv[1], NULL, 10) * (CLOCKS_PER_SEC / 1000) : 0;
	long calls = 0, increments = 0;

	while (clock() < end) {
		for (int i = 0; i < CALLS_PER_ROUND; i++, calls++) {
			for (int step = 0; step < WORK; step++)
				__asm__ volatile("");
			plain(&increments);
			branches_first(&increments);
			exclusive(&increments);
			loops_at_once(&increments);
			system_call(&increments);
		}
	}
	printf("%ld\n", calls);
	return increments != 2 * calls;
}
