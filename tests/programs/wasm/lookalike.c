/*
 * Imitates a V8 of any version, with the jump tables of Node 24 but none of its heap. Each argument
 * makes a module with one import: a letter for each function, which is n if it never ran, b if it
 * has baseline code, and o if it has optimized code.
 */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#ifndef MAJOR
#define MAJOR 13
#endif

#define BUILTINS 120

int major_version __asm__("_ZN2v88internal7Version6major_E") = MAJOR;
int minor_version __asm__("_ZN2v88internal7Version6minor_E") = 6;

static void put_instruction(uint8_t *at, uint8_t opcode, int32_t operand)
{
	*at = opcode;
	memcpy(at + 1, &operand, sizeof(operand));
}

/* For up to eight functions. */
static void make_module(const char *tiers)
{
	static const uint8_t far_jump[] = {0xff, 0x25, 2, 0, 0, 0, 0x66, 0x90};
	static const uint8_t baseline_start[] = {0x41, 0xbc};
	uint8_t *jumps = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	size_t count = strlen(tiers);
	uint8_t *lazy = jumps + 64 + ((BUILTINS + count) * 16 + 63) / 64 * 64;
	uint8_t *baseline = jumps + 3072, *optimized = baseline + 64;

	memcpy(baseline, baseline_start, sizeof(baseline_start));
	for (size_t i = 0; i < BUILTINS + count; i++)
		memcpy(jumps + 64 + 16 * i, far_jump, sizeof(far_jump));
	for (size_t i = 0; i < count; i++) {
		uint8_t *code = tiers[i] == 'b' ? baseline : optimized;

		put_instruction(lazy + 10 * i, 0x68, i + 1);
		put_instruction(lazy + 10 * i + 5, 0xe9, 0);
		put_instruction(jumps + 8 * i, 0xe9,
				(tiers[i] == 'n' ? lazy + 10 * i : code) - (jumps + 8 * i + 5));
	}
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		make_module(argv[i]);
	puts("started");
	fflush(stdout);
	return getchar() != EOF;
}
