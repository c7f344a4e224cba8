/* Takes every debug register that its own thread can have, and then becomes the command. */
#include <err.h>
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DEBUG_REGISTERS 4
#define DEADLINE_SECONDS 120

int main(int argc, char **argv)
{
	const struct perf_event_attr never_hit = {.size = sizeof(never_hit),
						  .type = PERF_TYPE_BREAKPOINT,
						  .bp_type = HW_BREAKPOINT_X,
						  .bp_addr = 4096,
						  .bp_len = sizeof(long)};

	if (argc < 2)
		errx(2, "usage: without_debug_registers COMMAND...");
	alarm(DEADLINE_SECONDS);
	for (int taken = 0; taken < DEBUG_REGISTERS;) {
		if (syscall(SYS_perf_event_open, &never_hit, 0, -1, -1, 0) >= 0)
			taken++;
		else if (errno == ENOSPC)
			usleep(1000); /* Sleeps because another capture holds one for a moment. */
		else
			err(1, "perf_event_open");
	}
	alarm(0);
	execv(argv[1], argv + 1);
	err(1, "%s", argv[1]);
}
