/* A program whose hot code the compiler scatters. Functions named idle_* never run. */
#pragma once

#define ALONE __attribute__((noinline))

/* A function that does a little, and that no compiler removes or merges with another. */
#define MARKER(name)                                                                               \
	ALONE void name(void);                                                                     \
	ALONE void name(void)                                                                      \
	{                                                                                          \
		static volatile int calls;                                                         \
		calls++;                                                                           \
	}

extern volatile long sink;

void run_left(long x);
void run_right(long x);
void run_imported(long x);
