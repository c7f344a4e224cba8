/* Code for costs.c to probe, in assembly so that no compiler flag changes its first instruction. */
__asm__(".pushsection .text\n"
	".globl dummy_emulated, dummy_stepped\n"
	"dummy_emulated: push %rbp; pop %rbp; ret\n"
	"dummy_stepped: mov %rdi, %rax; ret\n"
	".popsection\n");
