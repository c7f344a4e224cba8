#include "cli/session_signals.h"

#include <glib-unix.h>
#include <sys/signalfd.h>

#include "base/cleanup.h"

DEFINE_OWNED(signals, signals_free)

static void suspend(const struct signals *signals, int signal)
{
	const struct timespec no_wait = {0};
	sigset_t stop;

	sigemptyset(&stop);
	sigaddset(&stop, signal);
	/*
	 * The signal is raised while it is still blocked, so that a SIGCONT that arrives during the
	 * preparation cancels it.
	 */
	raise(signal);
	if (signals->handlers->prepare_to_stop(signals->data)) {
		sigprocmask(SIG_UNBLOCK, &stop, NULL);
		sigprocmask(SIG_BLOCK, &stop, NULL);
	} else {
		sigtimedwait(&stop, NULL, &no_wait);
	}
}

static gboolean on_readable(int fd, GIOCondition condition G_GNUC_UNUSED, void *data)
{
	const struct signals *signals = data;
	struct signalfd_siginfo signal;

	if (read(fd, &signal, sizeof(signal)) != sizeof(signal))
		return G_SOURCE_CONTINUE;
	switch (signal.ssi_signo) {
	case SIGCHLD:
		signals->handlers->on_child(signals->data);
		break;
	case SIGTSTP:
	case SIGTTIN:
	case SIGTTOU:
		suspend(signals, signal.ssi_signo);
		break;
	case SIGUSR1:
		signals->handlers->on_restart(signals->data);
		break;
	default:
		signals->handlers->on_end(signal.ssi_signo, signal.ssi_code == SI_KERNEL,
					  signals->data);
	}
	return G_SOURCE_CONTINUE;
}

/*
 * A blocked signal reaches signalfd even if it is ignored, so under nohup SIGHUP must not be
 * blocked.
 */
static bool is_under_nohup(void)
{
	struct sigaction action;

	return sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

struct signals *signals_new(const struct signal_handlers *handlers, void *data, GError **error)
{
	static const int numbers[] = {SIGINT, SIGTERM, SIGQUIT, SIGUSR2, SIGALRM, SIGXCPU,
				      SIGPWR, SIGUSR1, SIGCHLD, SIGTSTP, SIGTTIN, SIGTTOU};
	owned(signals) signals = g_new0(struct signals, 1);
	sigset_t handled, held;

	signals->handlers = handlers;
	signals->data = data;
	sigemptyset(&handled);
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
		sigaddset(&handled, numbers[i]);
	if (!is_under_nohup())
		sigaddset(&handled, SIGHUP);
	/*
	 * A closed stderr or a limit on file sizes must not kill us before the profile is written.
	 */
	held = handled;
	sigaddset(&held, SIGPIPE);
	sigaddset(&held, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &held, &signals->inherited_mask);
	signals->fd = signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK);
	if (signals->fd < 0)
		return fail_null(error, "cannot wait for signals: %m");
	signals->source = g_unix_fd_add(signals->fd, G_IO_IN, on_readable, signals);
	return g_steal_pointer(&signals);
}

void signals_free(struct signals *signals)
{
	g_clear_handle_id(&signals->source, g_source_remove);
	close_fd(&signals->fd);
	g_free(signals);
}
