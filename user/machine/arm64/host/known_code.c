/* The self-test's code, in assembly so that no compiler changes its branches. */

/* It has a branch of each kind, one that is never taken, and one that CPUs fuse with a compare. */
__asm__(".pushsection .text\n"
	".globl known_code, known_code_end\n"
	".globl at_round, at_call, at_after_first, at_indirect_call, at_after_second\n"
	".globl at_indirect_jump, at_first, at_first_return, at_landing, at_jump, at_second\n"
	".globl at_second_return, at_count, at_repeat\n"
	".balign 4\n"
	"known_code:        mov x2, x30\n"
	"at_round:          nop\n"
	"at_call:           bl at_first\n"
	"at_after_first:    adr x1, at_second\n"
	"at_indirect_call:  blr x1\n"
	"at_after_second:   adr x1, at_landing\n"
	"at_indirect_jump:  br x1\n"
	"at_first:          nop\n"
	"at_first_return:   ret\n"
	"at_landing:        hint #36; cbz x0, at_end\n" /* bti j */
	"at_jump:           b at_count\n"
	"at_second:         hint #34\n" /* bti c */
	"at_second_return:  ret\n"
	"at_count:          sub x0, x0, #1; cmp x0, #0\n"
	"at_repeat:         b.ne at_round\n"
	"at_end:            mov x30, x2; ret\n"
	"known_code_end:\n"
	".popsection\n");
