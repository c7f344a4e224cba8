/*
 * thirds fork|exec ROUNDS: after a line of input, does equal work in three functions, in pieces of
 * 2 ms: in_main() in the main thread, in_thread() in a new thread for each piece, and in_child()
 * in a new process for each, which may first execute this program anew.
 */
#include <err.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PIECE_SECONDS 0.002
#define TRIAL_STEPS 10000000

/* Each step waits for the last, so that all copies run at one speed wherever they lie. */
#define WORK(name, constant)                                                                       \
	__attribute__((noinline)) void name(long count)                                            \
	{                                                                                          \
		uint64_t state = count;                                                            \
		for (long i = 0; i < count; i++)                                                   \
			state = state * state + (constant);                                        \
		sink = state;                                                                      \
	}

static volatile uint64_t sink;
static long steps;

WORK(in_trial, 3)
WORK(in_main, 5)
WORK(in_thread, 7)
WORK(in_child, 9)

static void *run_thread(void *unused)
{
	in_thread(steps);
	return unused;
}

static void run_child(const char *program, int executes)
{
	char text[32];
	int status;
	pid_t child = fork();

	if (child == 0 && executes) {
		snprintf(text, sizeof(text), "%ld", steps);
		execl(program, program, "child", text, NULL);
		err(1, "%s", program);
	}
	if (child == 0) {
		in_child(steps);
		_exit(0);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0 || status)
		errx(1, "a child failed");
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: thirds fork|exec ROUNDS");

	long count = strtol(argv[2], NULL, 10);
	if (strcmp(argv[1], "child") == 0) {
		in_child(count);
		return 0;
	}

	clock_t start = clock();
	in_trial(TRIAL_STEPS);
	steps = TRIAL_STEPS * PIECE_SECONDS * CLOCKS_PER_SEC / (clock() - start);
	getchar();
	for (long i = 0; i < count; i++) {
		pthread_t thread;

		in_main(steps);
		if (pthread_create(&thread, NULL, run_thread, NULL))
			errx(1, "cannot start a thread");
		pthread_join(thread, NULL);
		run_child(argv[0], strcmp(argv[1], "exec") == 0);
	}
	return 0;
}
