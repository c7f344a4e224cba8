#include "target/tracee.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "machine/arm64/word.h"

/* At a system call's stop, the kernel shows in x7 whether the call is over. x2 and x8 are kept. */
enum {
	RESULT = 0,
	PROTECTION = 2,
	IS_EXIT = 7,
	NUMBER = 8
};

/* It also fails for a 32-bit thread, whose sets have other sizes. */
static bool read_register_set(pid_t thread, long set, void *registers, size_t size)
{
	struct iovec place = {registers, size};

	return ptrace(PTRACE_GETREGSET, thread, set, &place) == 0 && place.iov_len == size;
}

static bool read_registers(pid_t thread, struct user_regs_struct *registers)
{
	return read_register_set(thread, NT_PRSTATUS, registers, sizeof(*registers));
}

bool tracee_has_mapped_code(pid_t thread)
{
	struct user_regs_struct all;

	if (!read_registers(thread, &all) || !all.regs[IS_EXIT] || (long)all.regs[RESULT] < 0)
		return false;
	return all.regs[NUMBER] == SYS_mremap ||
	       ((all.regs[NUMBER] == SYS_mmap || all.regs[NUMBER] == SYS_mprotect) &&
		all.regs[PROTECTION] & PROT_EXEC);
}

bool tracee_is_sealing(pid_t thread)
{
	struct user_regs_struct all;

	return read_registers(thread, &all) && all.regs[NUMBER] == SYS_mprotect &&
	       all.regs[PROTECTION] == PROT_READ;
}

/* A thread that cannot be asked is not waited for. */
bool tracee_has_tls(pid_t thread)
{
	uint64_t pointer;

	return !read_register_set(thread, NT_ARM_TLS, &pointer, sizeof(pointer)) || pointer;
}

/* The program counter stays at a `brk`, so there is nothing to step back. */
bool tracee_retry_breakpoint(pid_t thread)
{
	struct user_regs_struct all;
	siginfo_t signal;

	if (ptrace(PTRACE_GETSIGINFO, thread, NULL, &signal) != 0 ||
	    (signal.si_code != SI_KERNEL && signal.si_code != TRAP_BRKPT) ||
	    !read_registers(thread, &all))
		return false;
	errno = 0;

	uint32_t word = ptrace(PTRACE_PEEKTEXT, thread, all.pc, NULL);
	return !errno && !a64_is(word, 0xffe0001f, 0xd4200000);
}
