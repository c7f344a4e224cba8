/* Takes every debug register that its own thread can have, and then becomes the command. */
#include <err.h>
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	const struct perf_event_attr never_hit = {.size = sizeof(never_hit),
						  .type = PERF_TYPE_BREAKPOINT,
						  .bp_type = HW_BREAKPOINT_X,
						  .bp_addr = 4096,
						  .bp_len = sizeof(long)};

	if (argc < 2)
		errx(2, "usage: without_debug_registers COMMAND...");
	/* Another capture may hold one for a moment. */
	for (int attempt = 0; attempt < 20; attempt++) {
		if (syscall(SYS_perf_event_open, &never_hit, 0, -1, -1, 0) < 0 && errno != ENOSPC)
			err(1, "perf_event_open");
		usleep(1000);
	}
	execv(argv[1], argv + 1);
	err(1, "%s", argv[1]);
}
