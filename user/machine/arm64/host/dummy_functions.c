/*
 * Code for costs.c to probe, in assembly so that no compiler flag changes its first instruction.
 * It has no landing pads for branch target identification, so it must be called directly.
 */
__asm__(".pushsection .text\n"
	".globl dummy_emulated, dummy_stepped\n"
	".balign 4\n"
	"dummy_emulated: adr x0, .; ret\n"
	"dummy_stepped: mov x0, x1; ret\n"
	".popsection\n");
