/* Functions that hand-written assembly and linkers produce. Prints what they compute. */
#include <stdio.h>

#define FUNCTION(name, body)                                                                       \
	".globl " #name "\n.type " #name ",@function\n" #name ":\n" body "\n.size " #name          \
	",.-" #name "\n"

/* clang-format off */
__asm__(".text\n"
	FUNCTION(loops_to_start, "dec %rdi; jg loops_to_start; mov $7,%eax; ret")
	FUNCTION(starts_with_avx, "vpor %xmm1,%xmm0,%xmm0; vmovq %xmm0,%rax; ret")
	FUNCTION(only_avx_before_loop,
		 "vpxor %xmm0,%xmm0,%xmm0; 1: dec %rdi; jg 1b; vmovq %xmm0,%rax; ret")
	FUNCTION(starts_with_lock, "lock incq (%rdi); mov (%rdi),%rax; ret")
	FUNCTION(swaps_first, "xchg %r8,%rax; xchg %rdi,%rax; ret")
	FUNCTION(holds_data, "mov 1f(%rip),%rax; jmp 2f; 1: .quad 0x5574e85050c39055; 2: ret")
	FUNCTION(jumps_conditionally, "test $1,%dil; jne has_no_size; xor %eax,%eax; ret")
	".globl has_no_size\n.type has_no_size,@function\nhas_no_size: lea 1(%rdi),%rax; ret\n"
	".type table_in_text,@object\ntable_in_text: .quad 0x9050905090509050\n"
	".size table_in_text,8\n"
	FUNCTION(reads_table, "mov table_in_text(%rip),%rax; ret"));
/* clang-format on */

long loops_to_start(long), only_avx_before_loop(long), starts_with_lock(long *), swaps_first(long);
long holds_data(void), jumps_conditionally(long), has_no_size(long), reads_table(void);
long starts_with_avx(double, double);

__attribute__((noinline)) long has_alias(long x)
{
	return x + 11;
}
long the_alias(long x) __attribute__((alias("has_alias")));

static long implementation(long x)
{
	return x + 13;
}

__attribute__((used)) static long (*resolve(void))(long)
{
	return implementation;
}
long chosen_at_start(long x) __attribute__((ifunc("resolve")));

int main(void)
{
	long locked = 0;
	unsigned long sum = 0;

	for (long i = 0; i < 10; i++) {
		sum = sum * 31 + loops_to_start(i) + starts_with_avx(0x1p-1074, 0x2p-1074);
		sum = sum * 31 + only_avx_before_loop(i) + starts_with_lock(&locked);
		sum = sum * 31 + swaps_first(i) + holds_data() + reads_table();
		sum = sum * 31 + jumps_conditionally(i) + has_no_size(i);
		sum = sum * 31 + has_alias(sum % 9) + the_alias(i) + chosen_at_start(i);
	}
	printf("%lx\n", sum);
	return 0;
}
