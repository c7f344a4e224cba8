#include "target/launch.h"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "target/process.h"
#include "target/tracee.h"

#define SYSTEM_CALL_STOP (SIGTRAP | 0x80)
#define SIGNALLED_STATUS 128

#define SUPERVISING_OPTIONS                                                                        \
	(PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |     \
	 PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD)

static int event_of(int status)
{
	return status >> 16;
}

G_GNUC_NORETURN static void become(char **command, const sigset_t *mask, int channel)
{
	char go;

	sigprocmask(SIG_SETMASK, mask, NULL);
	if (read(channel, &go, 1) == 1)
		execvp(command[0], command);
	send(channel, &errno, sizeof(errno), MSG_NOSIGNAL);
	_exit(EXIT_FAILED);
}

static bool wait_for_exec(struct launch *launch)
{
	int status;

	while (waitpid(launch->pid, &status, 0) == launch->pid && WIFSTOPPED(status)) {
		if (event_of(status) == PTRACE_EVENT_EXEC)
			return true;
		ptrace(PTRACE_CONT, launch->pid, NULL, event_of(status) ? 0 : WSTOPSIG(status));
	}
	launch->has_exited = true;
	return false;
}

struct launch *launch_new(char **command, const sigset_t *mask, GError **error)
{
	owned(launch) launch = g_new0(struct launch, 1);
	int channel[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) != 0)
		return fail_null(error, "cannot start %s: %m", command[0]);

	owned_fd ours = channel[0];
	owned_fd theirs = channel[1];
	launch->pid = fork();
	if (launch->pid == 0) {
		close(ours);
		become(command, mask, theirs);
	}
	close_fd(&theirs);
	if (launch->pid < 0)
		return fail_null(error, "cannot start %s: %m", command[0]);
	if (ptrace(PTRACE_SEIZE, launch->pid, NULL, PTRACE_O_TRACEEXEC) != 0 ||
	    send(ours, "", 1, MSG_NOSIGNAL) != 1)
		return fail_null(error,
				 "cannot hold %s at its start: %m; start it yourself, and use "
				 "bpfprof attach",
				 command[0]);
	if (wait_for_exec(launch))
		return g_steal_pointer(&launch);
	if (read(ours, &errno, sizeof(errno)) != sizeof(errno))
		errno = EINTR;
	return fail_null(error, "cannot run %s: %m; check its path and mode", command[0]);
}

void launch_free(struct launch *launch)
{
	if (launch->pid > 0 && !launch->is_released && !launch->has_exited) {
		kill(launch->pid, SIGKILL);
		waitpid(launch->pid, NULL, 0);
	}
	g_free(launch);
}

static void resume(const struct launch *launch, pid_t thread, int signal)
{
	bool steps = launch->observer &&
		     (launch->supervision == SUPERVISE_LIBRARIES ||
		      (launch->supervision == SUPERVISE_LOADING && tracee_is_loading(thread)));

	ptrace(steps ? PTRACE_SYSCALL : PTRACE_CONT, thread, NULL, signal);
}

void launch_release(struct launch *launch, enum supervision supervision, launch_observer *observer,
		    void *data)
{
	launch->is_released = true;
	launch->supervision = supervision;
	launch->observer = observer;
	launch->data = data;
	if (supervision == SUPERVISE_NOTHING) {
		ptrace(PTRACE_DETACH, launch->pid, NULL, 0);
		return;
	}
	ptrace(PTRACE_SETOPTIONS, launch->pid, NULL, SUPERVISING_OPTIONS);
	resume(launch, launch->pid, 0);
}

static void observe(const struct launch *launch, pid_t pid)
{
	if (launch->observer)
		launch->observer(pid, launch->data);
}

static void handle_stop(const struct launch *launch, pid_t thread, int status)
{
	int event = event_of(status), signal = WSTOPSIG(status);

	/* Job control has stopped it, and it stays so. */
	if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
		ptrace(PTRACE_LISTEN, thread, NULL, 0);
		return;
	}
	if (event == PTRACE_EVENT_STOP)
		observe(launch, 0);
	else if (event == PTRACE_EVENT_EXEC || event == PTRACE_EVENT_EXIT)
		observe(launch, thread);
	else if (signal == SYSTEM_CALL_STOP ? tracee_has_mapped_code(thread)
					    : !event && signal == SIGTRAP)
		observe(launch, process_of_thread(thread));

	bool is_ours = event || signal == SYSTEM_CALL_STOP ||
		       (signal == SIGTRAP && tracee_retry_breakpoint(thread));
	resume(launch, thread, is_ours ? 0 : signal);
}

void launch_poll(struct launch *launch)
{
	int status;

	for (pid_t thread; (thread = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
		if (WIFSTOPPED(status)) {
			handle_stop(launch, thread, status);
		} else if (thread == launch->pid) {
			launch->has_exited = true;
			launch->status = WIFEXITED(status) ? WEXITSTATUS(status)
							   : SIGNALLED_STATUS + WTERMSIG(status);
		}
	}
}
