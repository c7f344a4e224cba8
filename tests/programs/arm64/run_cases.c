/*
 * run_cases FILE: runs each case of the file, and writes down the state after it. Signals do the
 * work: a handler's return loads every register, and the undefined instruction that comes next,
 * wherever a branch leads, saves them all.
 */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "cases.h"

/* The handler's stack lies where no case's random stack pointer comes near it. */
#define HANDLER_STACK (CASE_CODE + 0x654320000)
#define HANDLER_STACK_SIZE (1 << 16)

static struct instruction_case *cases;
static int begun;

static void exchange(void *in_context, void *in_state, size_t size, bool loads)
{
	memcpy(loads ? in_context : in_state, loads ? in_state : in_context, size);
}

static void exchange_scalable(struct sve_context *sve, struct machine_state *state, bool loads)
{
	unsigned quadwords = sve_vq_from_vl(sve->vl);

	for (int i = 0; i < 32; i++)
		exchange((char *)sve + SVE_SIG_ZREG_OFFSET(quadwords, i), state->z[i], sve->vl,
			 loads);
	for (int i = 0; i < 16; i++)
		exchange((char *)sve + SVE_SIG_PREG_OFFSET(quadwords, i), &state->p[i], sve->vl / 8,
			 loads);
}

static void exchange_state(mcontext_t *context, struct machine_state *state, bool loads)
{
	exchange(context->regs, state->cpu.x, sizeof(context->regs), loads);
	exchange(&context->sp, &state->cpu.x[31], sizeof(context->sp), loads);
	exchange(&context->pc, &state->cpu.pc, sizeof(context->pc), loads);
	exchange(&context->pstate, &state->cpu.pstate, sizeof(context->pstate), loads);
	exchange((void *)CASE_DATA, state->data, CASE_DATA_SIZE, loads);
	for (struct _aarch64_ctx *part = (void *)context->__reserved; part->magic;
	     part = (void *)((char *)part + part->size)) {
		struct fpsimd_context *neon = (void *)part;

		if (part->magic == SVE_MAGIC)
			exchange_scalable((void *)part, state, loads);
		if (part->magic != FPSIMD_MAGIC)
			continue;
		exchange(&neon->fpcr, &state->fpcr, sizeof(neon->fpcr), loads);
		for (int i = 0; i < 32; i++)
			exchange(&neon->vregs[i], state->z[i], sizeof(*neon->vregs), loads);
	}
}

static void next_case(int signal, siginfo_t *info, void *context)
{
	mcontext_t *registers = &((ucontext_t *)context)->uc_mcontext;

	(void)signal, (void)info;
	if (begun)
		exchange_state(registers, &cases[begun - 1].after, false);
	if (begun == CASES_IN_FILE)
		_exit(0);
	memcpy((void *)CASE_CODE, cases[begun].code, sizeof(cases->code));
	__builtin___clear_cache((char *)CASE_CODE, (char *)CASE_CODE + sizeof(cases->code));
	exchange_state(registers, &cases[begun++].before, true);
}

static void *map(uint64_t address, size_t size, int protection, int flags, int file)
{
	void *memory =
		mmap((void *)address, size, PROT_READ | PROT_WRITE | protection, flags, file, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	return memory;
}

int main(int argc, char **argv)
{
	const int signals[] = {SIGILL, SIGSEGV, SIGBUS};
	const int fixed = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
	const struct sigaction action = {.sa_sigaction = next_case,
					 .sa_flags = SA_SIGINFO | SA_ONSTACK};

	if (argc != 2)
		errx(2, "usage: run_cases FILE");
	cases = map(0, CASES_IN_FILE * sizeof(*cases), 0, MAP_SHARED, open(argv[1], O_RDWR));
	map(CASE_CODE, sizeof(cases->code), PROT_EXEC, fixed, -1);
	map(CASE_DATA, CASE_DATA_SIZE, 0, fixed, -1);
	map(HANDLER_STACK, HANDLER_STACK_SIZE, 0, fixed, -1);
	sigaltstack(&(stack_t){.ss_sp = (void *)HANDLER_STACK, .ss_size = HANDLER_STACK_SIZE},
		    NULL);
	for (size_t i = 0; i < sizeof(signals) / sizeof(*signals); i++)
		sigaction(signals[i], &action, NULL);
	raise(SIGILL);
	return 1;
}
