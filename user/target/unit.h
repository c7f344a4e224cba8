/* The systemd unit of a process, as sd_pid_get_unit(3) finds it: from its control group. */
#pragma once

#include <sys/types.h>

/* NULL if it has none. To be freed. */
char *unit_of_process(pid_t pid);

/* The same, from the texts of /proc/PID/cgroup and /proc/1/cgroup, which may be NULL. */
char *unit_of_cgroups(const char *text, const char *text_of_init);
