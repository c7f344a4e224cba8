/*
 * A64 code in which a misplaced probe would hang or kill the program, or change its result. The
 * section .no_probes lists the start and the end of each such range. With -DLIBRARY this is a
 * library instead, to be built with branch protection.
 */
#ifdef LIBRARY
long call_back(void (*function)(void))
{
	function();
	return 1;
}
#else
#include <stdio.h>
#include <sys/auxv.h>

#define FUNCTION(name, body)                                                                       \
	".globl " #name "\n.type " #name ",%function\n" #name ":\n" body "\n.size " #name          \
	",.-" #name "\n"
#define NO_PROBES(code) "8: " code "\n9: .pushsection .no_probes; .quad 8b, 9b; .popsection\n"
#define SKIP_IF(branch) branch " 1f; add x2, x2, #1; 1: lsl x2, x2, #1\n"

/* An `adr` is a cheap place for a probe, and stands wherever one must not go. */
/* clang-format off */
__asm__(".text\n.balign 4\n.arch armv8.8-a\n"
	FUNCTION(adds_exclusively,
		 NO_PROBES("ldxr x1, [x0]; adr x9, .; add x1, x1, #1; stxr w2, x1, [x0]")
		 "cbnz w2, adds_exclusively; mov x0, x1; ret")
	FUNCTION(branches_in_sequence,
		 "mov x3, x0; 1:" NO_PROBES("ldaxr w0, [x3]; tbnz w0, #0, 2f; b 3f")
		 "4:" NO_PROBES("adr x9, .; stlxr w2, w1, [x3]") "cbnz w2, 1b; mov x0, x1; ret\n"
		 "2: clrex; mov x0, #0; ret\n"
		 "3:" NO_PROBES("add w1, w0, #2; b 4b"))
	FUNCTION(calls_in_sequence,
		 "str x30, [sp, #-16]!; 1:"
		 NO_PROBES("ldaxp x2, x3, [x0]; bl called_in_sequence; stlxp w4, x2, x3, [x0]")
		 "cbnz w4, 1b; mov x0, x2; ldr x30, [sp], #16; ret")
	FUNCTION(called_in_sequence, NO_PROBES("add x2, x2, #3; ret"))
	FUNCTION(begins_sequence, "mov x3, x0; 1:" NO_PROBES("ldxrb w0, [x3]; b ends_sequence"))
	FUNCTION(ends_sequence, NO_PROBES("adr x9, .; stxrb w2, w0, [x3]") "cbnz w2, 1b; ret")
	FUNCTION(holds_data,
		 NO_PROBES("ldr x0, 1f") "b 2f; 1:" NO_PROBES(".word 0x14000001, 0x10000009")
		 "2: add x0, x0, #1; ret")
	FUNCTION(runs_into_data,
		 "mov x8, #93; mov x0, #1;" NO_PROBES("svc #0; .word 0x10000009, 0xd65f03c0"))
	FUNCTION(fills_memory,
		 NO_PROBES("setp [x0]!, x1!, x2; setm [x0]!, x1!, x2; sete [x0]!, x1!, x2")
		 "1: subs x3, x3, #1; b.ne 1b; ret")
	FUNCTION(hints_at_branch,
		 "cmp x0, #0;" NO_PROBES("bc.eq 1f") "mov x0, #5; 1: add x0, x0, #1; ret")
	FUNCTION(authenticates,
		 NO_PROBES("paciasp") "stp x29, x30, [sp, #-16]!; adr x1, holds_data\n"
		 NO_PROBES("paciza x1") "mov x2, x1;" NO_PROBES("blraaz x2")
		 "ldp x29, x30, [sp], #16;" NO_PROBES("retaa"))
	FUNCTION(tests_everything,
		 "mov x2, #0; cmp x0, x1\n"
		 SKIP_IF("b.eq") SKIP_IF("b.ne") SKIP_IF("b.hs") SKIP_IF("b.lo") SKIP_IF("b.mi")
		 SKIP_IF("b.pl") SKIP_IF("b.vs") SKIP_IF("b.vc") SKIP_IF("b.hi") SKIP_IF("b.ls")
		 SKIP_IF("b.ge") SKIP_IF("b.lt") SKIP_IF("b.gt") SKIP_IF("b.le")
		 SKIP_IF("cbz x0,") SKIP_IF("cbz w0,") SKIP_IF("cbnz x1,") SKIP_IF("cbnz w1,")
		 SKIP_IF("cbz xzr,") SKIP_IF("cbz x30,") SKIP_IF("tbz w0, #0,")
		 SKIP_IF("tbz x0, #40,") SKIP_IF("tbnz w1, #31,") SKIP_IF("tbnz x1, #63,")
		 "mov x0, x2; ret")
	FUNCTION(reuses_link_register,
		 "str x30, [sp, #-16]!; mov x30, x0; adr x9, .; add x0, x30, #1\n"
		 "ldr x30, [sp], #16; ret")
	FUNCTION(only_returns, "ret"));
/* clang-format on */

long adds_exclusively(long *), branches_in_sequence(long *), calls_in_sequence(__int128 *);
long begins_sequence(long *), holds_data(void), authenticates(void), tests_everything(long, long);
long reuses_link_register(long), call_back(void (*)(void));
void only_returns(void);

/* The test links this section so far away that each of these calls needs a veneer. */
__attribute__((noinline)) long near_leaf(long x)
{
	return x * 5 + 1;
}

__attribute__((noinline, section(".far"))) long far_away(long x)
{
	return x % 2 ? near_leaf(x) + 1 : near_leaf(x + 7);
}

int main(void)
{
	static const long values[] = {0, 1, 1, -1, 1L << 40, 1L << 31, -__LONG_MAX__, 2, 3, 0, 5};
	static __int128 pair;
	unsigned long sum = 0;
	long word = 0;

	for (long i = 0; i < 10; i++) {
		sum = sum * 31 + adds_exclusively(&word) + branches_in_sequence(&word);
		sum = sum * 31 + calls_in_sequence(&pair) + begins_sequence(&word) + holds_data();
		sum = sum * 31 + tests_everything(values[i], values[i + 1]);
		sum = sum * 31 + reuses_link_register(i) + far_away(i) + call_back(only_returns);
		if (getauxval(AT_HWCAP) & HWCAP_PACA && authenticates() != holds_data())
			return 1;
	}
	printf("%lx\n", sum);
	return 0;
}
#endif
