/* Hot functions that BOLT cannot optimize, or could break. It exits with 0 if all did right. */
#ifndef ROUNDS
#define ROUNDS 20000000
#endif

volatile long sink;

void calls_itself_within(void), holds_data(void);
int choose(long which);

__asm__(".text\n"
	".globl calls_itself_within, holds_data, choose\n"
	".type calls_itself_within, @function\n"
	"calls_itself_within: call 1f\n"
	"1: pop %rax; ret\n"
	".size calls_itself_within, . - calls_itself_within\n"
	".type holds_data, @function\n"
	"holds_data: jmp 1f; .byte 0x06, 0x07, 0xff, 0xff\n"
	"1: ret\n"
	".size holds_data, . - holds_data\n"

	/* As GCC compiles a switch in which case 2 cannot happen. */
	".type choose.cold, @function\n"
	"choose.cold: ud2\n"
	".size choose.cold, . - choose.cold\n"
	".Limpossible: .fill 14, 1, 0xcc\n"
	".type choose, @function\n"
	"choose: cmp $4, %rdi; ja choose.cold\n"
	"lea .Lcases(%rip), %rdx; movslq (%rdx, %rdi, 4), %rax; add %rdx, %rax; jmp *%rax\n"
	".Lcase0: mov $10, %eax; ret\n"
	".Lcase1: mov $11, %eax; ret\n"
	".Lcase3: mov $13, %eax; ret\n"
	".Lcase4: mov $14, %eax; ret\n"
	".size choose, . - choose\n"
	".section .rodata\n"
	".balign 4\n"
	".Lcases: .long .Lcase0 - .Lcases, .Lcase1 - .Lcases, .Limpossible - .Lcases\n"
	".long .Lcase3 - .Lcases, .Lcase4 - .Lcases\n"
	".text\n");

__attribute__((noinline)) int interpret(long step)
{
	static void *labels[] = {&&up, &&down};

	goto *labels[step % 2];
up:
	sink++;
	return 1;
down:
	sink--;
	return 2;
}

int main(void)
{
	for (long i = 0; i < ROUNDS; i++) {
		calls_itself_within();
		holds_data();
		if (interpret(i) != 1 + i % 2 || (i % 5 != 2 && choose(i % 5) != 10 + i % 5))
			return 1;
	}
	return 0;
}
