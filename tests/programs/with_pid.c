/* with_pid PID COMMAND...: runs the command as a child that has this process id. */
#include <linux/sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;

	pid_t wanted = atoi(argv[1]);
	struct clone_args arguments = {
		.exit_signal = SIGCHLD, .set_tid = (uintptr_t)&wanted, .set_tid_size = 1};
	pid_t child = syscall(SYS_clone3, &arguments, sizeof(arguments));
	int status;

	if (child == 0)
		_exit(execv(argv[2], argv + 2));
	return child != wanted || waitpid(child, &status, 0) != child || status != 0;
}
