/* Stacks that are hard to follow. `stacks SHAPE ROUNDS` spends its time at the bottom of one. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noinline, noclone))

static volatile long sink, rounds;

APART void spin(void)
{
	for (long i = 0; i < rounds; i++)
		sink = i;
}

APART void recurse(int depth)
{
	if (depth > 0)
		recurse(depth - 1);
	else if (depth == 0)
		spin();
	sink = depth;
}

APART void with_big_frame(void)
{
	volatile char buffer[1 << 20];

	buffer[0] = 1;
	spin();
	sink = (unsigned char)buffer[0];
}

void with_saved_stack_pointer(void);
#ifdef __aarch64__
/* Keeps the stack pointer in x29, with a signed return address, and has no table to say so. */
asm(".pushsection .text\n"
    ".type with_saved_stack_pointer, %function\n"
    "with_saved_stack_pointer: paciasp\n"
    "stp x29, x30, [sp, #-48]!; mov x29, sp\n"
    "sub x9, sp, #32; and sp, x9, #-64; bl with_big_frame\n"
    "mov sp, x29; ldp x29, x30, [sp], #48; autiasp; ret\n"
    ".size with_saved_stack_pointer, . - with_saved_stack_pointer\n"
    ".popsection");
#else
/* Keeps the stack pointer of its entry at 16(%rsp), as OpenSSL's assembly does. */
asm(".pushsection .text\n"
    ".type with_saved_stack_pointer, @function\n"
    "with_saved_stack_pointer: .cfi_startproc\n"
    "mov %rsp, %rax; .cfi_def_cfa_register %rax\n"
    "push %rbp; .cfi_offset %rbp, -16\n"
    "sub $32, %rsp; and $-64, %rsp; mov %rax, 16(%rsp)\n"
    ".cfi_escape 0x0f, 5, 0x77, 16, 0x06, 0x23, 8\n"
    "xor %ebp, %ebp; call with_big_frame\n"
    "mov 16(%rsp), %rax; mov -8(%rax), %rbp; mov %rax, %rsp\n"
    ".cfi_def_cfa %rsp, 8; .cfi_restore %rbp\n"
    "ret; .cfi_endproc\n"
    ".size with_saved_stack_pointer, . - with_saved_stack_pointer\n"
    ".popsection");
#endif

APART void with_realigned_frame(size_t size)
{
	_Alignas(64) volatile char aligned[64];
	volatile char *more = alloca(size);

	aligned[0] = more[0] = 1;
	with_saved_stack_pointer();
	sink = aligned[0] + more[0];
}

APART void on_signal(int number)
{
	spin();
	sink = number;
}

APART void raise_on_other_stack(void)
{
	static char stack[1 << 16];

	sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL);
	sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK},
		  NULL);
	sink = raise(SIGUSR2);
}

APART void *in_thread(void *unused)
{
	spin();
	return unused;
}

static ucontext_t home, away;

APART void coroutine(void)
{
	for (;;) {
		spin();
		swapcontext(&away, &home);
	}
}

APART void switch_stacks(void)
{
	static char stack[1 << 16];

	getcontext(&away);
	away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
	makecontext(&away, coroutine, 0);
	for (int i = 0; i < 3; i++) {
		swapcontext(&home, &away);
		recurse(0);
	}
}

APART long takes_seven(long a, long b, long c, long d, long e, long f, long g)
{
	return sink = a + b + c + d + e + f + g;
}

/* The padding above a stacked argument leaves the inner call's return address in place. */
APART void push_after_recursing(int depth)
{
	if (depth > 0)
		push_after_recursing(depth - 1);
	sink = takes_seven(1, 2, 3, 4, 5, 6, sink);
}

APART void serve(void)
{
	char line[16];

	while (puts("ready") >= 0 && fflush(stdout) == 0 && fgets(line, sizeof(line), stdin))
		recurse(line[0] - '0');
}

int main(int argc, char **argv)
{
	const char *shape = argc > 1 ? argv[1] : "";
	pthread_t thread;

	rounds = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
	if (strcmp(shape, "frames") == 0) {
		with_realigned_frame(argc);
	} else if (strcmp(shape, "deep") == 0) {
		recurse(900);
	} else if (strcmp(shape, "too-deep") == 0) {
		recurse(1500);
	} else if (strcmp(shape, "signal") == 0) {
		raise_on_other_stack();
	} else if (strcmp(shape, "thread") == 0) {
		pthread_create(&thread, NULL, in_thread, NULL);
		pthread_join(thread, NULL);
	} else if (strcmp(shape, "fork") == 0) {
		if (fork() == 0)
			recurse(1);
		wait(NULL);
	} else if (strcmp(shape, "coroutine") == 0) {
		switch_stacks();
	} else if (strcmp(shape, "serve") == 0) {
		serve();
	} else {
		push_after_recursing(3);
	}
	return 0;
}
