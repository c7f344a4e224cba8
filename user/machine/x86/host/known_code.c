/* The self-test's code, in assembly so that no compiler changes its branches. */
#include "collect/samples/hardware_source.h"

/* It has a branch of each kind, one that is never taken, and one that CPUs fuse with a compare. */
__asm__(".pushsection .text\n"
	".globl known_code, known_code_end\n"
	"known_code:\n"
	"at_round:          nop\n"
	"at_call:           call at_first\n"
	"at_after_first:    lea at_second(%rip), %rax\n"
	"at_indirect_call:  call *%rax\n"
	"at_after_second:   lea at_landing(%rip), %rax\n"
	"at_indirect_jump:  jmp *%rax\n"
	"at_first:          nop\n"
	"at_first_return:   ret\n"
	"at_landing:        test %rdi, %rdi; jz at_end\n"
	"at_jump:           jmp at_count\n"
	"at_second:         nop\n"
	"at_second_return:  ret\n"
	"at_count:          dec %rdi; cmp $0, %rdi\n"
	"at_repeat:         jne at_round\n"
	"at_end:            ret\n"
	"known_code_end:\n"
	".popsection\n");

extern const char at_round[], at_call[], at_after_first[], at_indirect_call[], at_after_second[],
	at_indirect_jump[], at_first[], at_first_return[], at_landing[], at_jump[], at_second[],
	at_second_return[], at_count[], at_repeat[];

#define BRANCH(start, from, to, kind)                                                              \
	{                                                                                          \
		(uintptr_t)(start), (uintptr_t)(from), (uintptr_t)(to), kind, false                \
	}

const struct branch_record known_branches[KNOWN_BRANCHES] = {
	BRANCH(at_round, at_call, at_first, BRANCH_CALL),
	BRANCH(at_first, at_first_return, at_after_first, BRANCH_RETURN),
	BRANCH(at_after_first, at_indirect_call, at_second, BRANCH_INDIRECT_CALL),
	BRANCH(at_second, at_second_return, at_after_second, BRANCH_RETURN),
	BRANCH(at_after_second, at_indirect_jump, at_landing, BRANCH_INDIRECT_JUMP),
	BRANCH(at_landing, at_jump, at_count, BRANCH_JUMP),
	BRANCH(at_count, at_repeat, at_round, BRANCH_CONDITIONAL),
};
