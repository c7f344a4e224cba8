/* How much more memory a process can be given. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/*
 * The bytes that it can still be charged before it meets a limit of its cgroup, of one above that,
 * or of the machine. Inactive file cache counts as free. UINT64_MAX if no limit can be read.
 */
uint64_t process_spare_memory(pid_t pid);

/* The same, with another folder in the place of /proc. */
uint64_t process_spare_memory_in(const char *proc, pid_t pid);
