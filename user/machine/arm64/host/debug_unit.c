/* The kernel's side of this is in arch/arm64/kernel/hw_breakpoint.c. */
#include "collect/breakpoints/debug_unit.h"

#include <sys/uio.h>

#include "machine/arm64/word.h"

/* A guest's kernel takes its own debug exceptions, without the hypervisor. */
const struct debug_unit debug_unit = {.breakpoint_length = A64_LENGTH, .steps_over_hits = true};

/*
 * A step over `svc` ends in a SIGTRAP. A `brk` may be a uprobe, whose own step would be taken for
 * the breakpoint's, so that the thread would run off the end of the probe's copied instruction.
 */
static bool raises_exception(uint32_t word)
{
	return a64_is(word, 0xff000000, 0xd4000000);
}

/* The step's exception makes the store of an exclusive pair fail, every time. */
static bool is_exclusive(uint32_t word)
{
	return a64_is(word, 0x3f800000, 0x08000000);
}

/* The three instructions of a MOPS copy or fill must run as one. */
static bool is_memory_operation(uint32_t word)
{
	return a64_is(word, 0xfb200c00, 0x19000400);
}

static bool is_safe_at(pid_t thread, uint64_t address)
{
	uint32_t word;
	const struct iovec ours = {&word, sizeof(word)}, theirs = {(void *)address, sizeof(word)};

	return process_vm_readv(thread, &ours, 1, &theirs, 1, 0) == sizeof(word) &&
	       !raises_exception(word) && !is_exclusive(word) && !is_memory_operation(word);
}

bool breakpoints_are_safe_in(pid_t thread, uint64_t entry, uint64_t last)
{
	for (uint64_t address = entry; address <= last; address += A64_LENGTH) {
		if (!is_safe_at(thread, address))
			return false;
	}
	return true;
}
