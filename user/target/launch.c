#include "target/launch.h"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/units.h"
#include "target/launcher.h"
#include "target/loader.h"
#include "target/loading.h"
#include "target/process.h"
#include "target/tracee.h"

#define SYSTEM_CALL_STOP (SIGTRAP | 0x80)
#define SIGNALLED_STATUS 128
#define LONGEST_LETTING_GO_NS NS_PER_SECOND
#define LETTING_GO_POLL_US 1000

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

	launch->traced = g_hash_table_new(NULL, NULL);
	launch->loading = g_hash_table_new(NULL, NULL);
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
	g_hash_table_unref(launch->traced);
	g_hash_table_unref(launch->loading);
	g_free(launch);
}

static void forget(const struct launch *launch, pid_t thread)
{
	g_hash_table_remove(launch->traced, GINT_TO_POINTER(thread));
	g_hash_table_remove(launch->loading, GINT_TO_POINTER(thread));
}

static void detach(const struct launch *launch, pid_t thread, int signal)
{
	ptrace(PTRACE_DETACH, thread, NULL, signal);
	forget(launch, thread);
}

static bool is_loading(const struct launch *launch, pid_t thread)
{
	return g_hash_table_contains(launch->loading, GINT_TO_POINTER(thread));
}

static void resume(const struct launch *launch, pid_t thread, int signal)
{
	bool steps = is_loading(launch, thread) || launch->supervision == SUPERVISE_LIBRARIES;

	if (launch->observer)
		ptrace(steps ? PTRACE_SYSCALL : PTRACE_CONT, thread, NULL, signal);
	else
		detach(launch, thread, signal);
}

static void observe(const struct launch *launch, pid_t pid)
{
	if (launch->observer)
		launch->observer(pid, launch->data);
}

/* Lets the program start, now that its probes and unwinding tables are in place. */
static void start_program(const struct launch *launch, pid_t pid)
{
	g_autofree char *path = process_executable(pid);

	g_hash_table_remove(launch->loading, GINT_TO_POINTER(pid));
	if (launch->holds_for_life ||
	    (launch->supervision != SUPERVISE_NOTHING && is_launcher(path) && !is_tracer(path)))
		resume(launch, pid, 0);
	else
		detach(launch, pid, 0);
}

static void begin_program(const struct launch *launch, pid_t pid)
{
	g_autofree char *path = process_executable(pid);

	/* Under "ld.so PROGRAM", not even the program is mapped yet. */
	if ((launch->supervision >= SUPERVISE_LOADING || is_loader(path)) && loading_begins(pid)) {
		g_hash_table_add(launch->loading, GINT_TO_POINTER(pid));
		resume(launch, pid, 0);
	} else {
		start_program(launch, pid);
	}
}

void launch_release(struct launch *launch, enum supervision supervision, bool holds_for_life,
		    launch_observer *observer, void *data)
{
	launch->is_released = true;
	launch->supervision = supervision;
	launch->holds_for_life = holds_for_life;
	launch->observer = observer;
	launch->data = data;
	g_hash_table_add(launch->traced, GINT_TO_POINTER(launch->pid));
	ptrace(PTRACE_SETOPTIONS, launch->pid, NULL, SUPERVISING_OPTIONS);
	begin_program(launch, launch->pid);
}

static void on_exec(const struct launch *launch, pid_t pid)
{
	unsigned long former_thread;

	/* A thread that runs exec takes the id of its process. */
	if (ptrace(PTRACE_GETEVENTMSG, pid, NULL, &former_thread) == 0 &&
	    (pid_t)former_thread != pid)
		forget(launch, former_thread);
	observe(launch, pid);
	begin_program(launch, pid);
}

static void on_system_call(const struct launch *launch, pid_t thread)
{
	if (tracee_has_mapped_code(thread))
		observe(launch, process_of_thread(thread));
	if (is_loading(launch, thread) && loading_is_over(thread))
		start_program(launch, thread);
	else
		resume(launch, thread, 0);
}

static void handle_stop(const struct launch *launch, pid_t thread, int status)
{
	int event = event_of(status), signal = WSTOPSIG(status);

	g_hash_table_add(launch->traced, GINT_TO_POINTER(thread));
	if (event == PTRACE_EVENT_EXEC) {
		on_exec(launch, thread);
	} else if (signal == SYSTEM_CALL_STOP) {
		on_system_call(launch, thread);
	} else if (event == PTRACE_EVENT_EXIT) {
		observe(launch, thread);
		detach(launch, thread, 0);
	} else if (event == PTRACE_EVENT_STOP && signal != SIGTRAP && launch->observer) {
		/*
		 * Job control has stopped the thread. PTRACE_LISTEN leaves it stopped, as it would
		 * be without us.
		 */
		ptrace(PTRACE_LISTEN, thread, NULL, 0);
	} else if (event) {
		if (event == PTRACE_EVENT_STOP)
			observe(launch, 0);
		resume(launch, thread, 0);
	} else if (signal == SIGTRAP) {
		observe(launch, process_of_thread(thread));
		resume(launch, thread, tracee_retry_breakpoint(thread) ? 0 : signal);
	} else {
		resume(launch, thread, signal);
	}
}

void launch_poll(struct launch *launch)
{
	int status;

	for (pid_t thread; (thread = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
		if (WIFSTOPPED(status)) {
			handle_stop(launch, thread, status);
			continue;
		}
		forget(launch, thread);
		if (thread == launch->pid) {
			launch->has_exited = true;
			launch->status = WIFEXITED(status) ? WEXITSTATUS(status)
							   : SIGNALLED_STATUS + WTERMSIG(status);
		}
	}
}

static gboolean cannot_interrupt(void *thread, void *value G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
	return ptrace(PTRACE_INTERRUPT, GPOINTER_TO_INT(thread), NULL, 0) != 0;
}

/* Only a stopped thread can be let go. One that is slow to stop is left to launch_poll(). */
void launch_let_go(struct launch *launch)
{
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + LONGEST_LETTING_GO_NS;

	launch->observer = NULL;
	g_hash_table_foreach_remove(launch->traced, cannot_interrupt, NULL);
	do {
		g_usleep(LETTING_GO_POLL_US);
		launch_poll(launch);
	} while (g_hash_table_size(launch->traced) > 0 && clock_ns(CLOCK_MONOTONIC) < deadline_ns);
}
