/* The registers of a thread that ptrace has stopped. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* At a system call's stop: whether it has just mapped memory as code, or made it so. */
bool tracee_has_mapped_code(pid_t thread);

/* At a system call's stop: whether that makes memory read-only. */
bool tracee_is_sealing(pid_t thread);

/* Whether its thread-local storage has been set up. */
bool tracee_has_tls(pid_t thread);

/* At a SIGTRAP: if a breakpoint caused it and has been taken out since, steps back to rerun it. */
bool tracee_retry_breakpoint(pid_t thread);
