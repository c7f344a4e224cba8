/* Code for costs.c to probe, in assembly so that no compiler flag changes its first instruction. */
__asm__(".pushsection .text\n"
	".globl specimen_emulated, specimen_stepped\n"
	"specimen_emulated: push %rbp; pop %rbp; ret\n"
	"specimen_stepped: mov %rdi, %rax; ret\n"
	".popsection\n");
