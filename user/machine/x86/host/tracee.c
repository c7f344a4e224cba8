#include "target/tracee.h"

#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

#define BREAKPOINT 0xcc
#define INTERRUPT_3 0x03cd

bool tracee_has_mapped_code(pid_t thread)
{
	struct user_regs_struct registers;

	if (ptrace(PTRACE_GETREGS, thread, NULL, &registers) != 0 || (long)registers.rax < 0)
		return false;
	return registers.orig_rax == SYS_mremap ||
	       ((registers.orig_rax == SYS_mmap || registers.orig_rax == SYS_mprotect) &&
		registers.rdx & PROT_EXEC);
}

bool tracee_is_sealing(pid_t thread)
{
	struct user_regs_struct registers;

	return ptrace(PTRACE_GETREGS, thread, NULL, &registers) == 0 &&
	       registers.orig_rax == SYS_mprotect && registers.rdx == PROT_READ;
}

bool tracee_has_tls(pid_t thread)
{
	return ptrace(PTRACE_PEEKUSER, thread, offsetof(struct user_regs_struct, fs_base), NULL) !=
	       0;
}

bool tracee_retry_breakpoint(pid_t thread)
{
	struct user_regs_struct registers;
	siginfo_t signal;

	if (ptrace(PTRACE_GETSIGINFO, thread, NULL, &signal) != 0 || signal.si_code != SI_KERNEL ||
	    ptrace(PTRACE_GETREGS, thread, NULL, &registers) != 0)
		return false;
	errno = 0;

	long before = ptrace(PTRACE_PEEKTEXT, thread, registers.rip - 2, NULL) & 0xffff;
	if (errno || before >> 8 == BREAKPOINT || before == INTERRUPT_3)
		return false;
	registers.rip--;
	return ptrace(PTRACE_SETREGS, thread, NULL, &registers) == 0;
}
