#include "cli/session.h"

#include <sys/resource.h>

#include "base/log.h"
#include "base/units.h"
#include "cli/kept_binaries.h"
#include "cli/session_messages.h"
#include "target/family.h"
#include "target/launcher.h"
#include "target/process.h"
#include "wasm/watcher.h"

#define STATUS_INTERVAL_MS 250

/* `top` writes no profile, and draws the whole terminal itself. */
static bool is_live(const struct session *session)
{
	return session->options.kind == SESSION_TOP;
}

static void on_end(int signal, bool is_from_terminal, void *data)
{
	struct session *session = data;

	session->is_over = true;
	/*
	 * The signal is passed on to the command, unless the terminal has sent it there too, or it
	 * is about our own CPU limit.
	 */
	if (session->launch && !session->launch->has_exited && !is_from_terminal &&
	    signal != SIGXCPU)
		kill(session->launch->pid, signal);
}

/*
 * Whether --only or --module matched no function, as after a typo. Such an empty profile must not
 * replace an existing file.
 */
static bool has_nothing(const struct session *session, const struct profile *profile)
{
	const struct recording_options *options = &session->options.recording;

	pointers_for_each(const struct module, module, profile->modules) {
		if (module->symbols->len > 0)
			return false;
	}
	return session->options.capture.exact && (options->only || options->modules);
}

static gboolean on_checkpoint(void *data);

/* `cost_ns` is the CPU time that the last checkpoint took. */
static void plan_checkpoint(struct session *session, uint64_t cost_ns)
{
	uint64_t wait_ns = checkpoint_schedule_next(&session->checkpoints, cost_ns,
						    session->options.capture.overhead);

	g_clear_handle_id(&session->checkpoint_timer, g_source_remove);
	if (session->output)
		session->checkpoint_timer =
			g_timeout_add(wait_ns / NS_PER_MS, on_checkpoint, session);
}

/*
 * Returns its cost. The writing is still under way, so that part is taken from the last checkpoint.
 */
static uint64_t start_checkpoint(struct session *session)
{
	uint64_t writing_ns = session_output_writing_cost_ns(session->output);
	uint64_t started_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	owned(profile) profile = recording_peek(session->recording);

	if (!has_nothing(session, profile))
		session_output_checkpoint(session->output, g_steal_pointer(&profile));
	return clock_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns + writing_ns;
}

static gboolean on_checkpoint(void *data)
{
	struct session *session = data;

	session->checkpoint_timer = 0;
	if (session->recording)
		plan_checkpoint(session, session_output_wants_checkpoint(session->output)
						 ? start_checkpoint(session)
						 : 0);
	return G_SOURCE_REMOVE;
}

static void on_restart(void *data)
{
	struct session *session = data;

	if (!session->recording)
		return;
	profile_free(recording_take(session->recording));
	session->checkpoints = (struct checkpoint_schedule){0};
	plan_checkpoint(session, 0);
	log_info("dropped the counts so far");
}

static void on_child(void *data)
{
	const struct session *session = data;

	if (session->launch)
		launch_poll(session->launch);
}

static bool prepare_to_stop(void *data)
{
	const struct session *session = data;

	/*
	 * `top` is not suspended, because it has the terminal in raw mode, which a shell could not
	 * use.
	 */
	if (is_live(session))
		return false;
	/* Probes are removed first, since a stopped bpfprof could not remove one that turns hot. */
	if (session->recording)
		recording_withdraw_probes(session->recording);
	log_status_clear();
	return true;
}

struct session *session_new(const struct command *command, enum session_kind kind,
			    const GOptionEntry *own, char **argv, GError **error)
{
	static const struct signal_handlers handlers = {on_end, on_restart, on_child,
							prepare_to_stop};
	owned(session) session = g_new0(struct session, 1);

	if (!session_options_parse(&session->options, command, kind, own, argv, error))
		return NULL;
	session->signals = signals_new(&handlers, session, error);
	return session->signals ? g_steal_pointer(&session) : NULL;
}

void session_free(struct session *session)
{
	while (g_source_remove_by_user_data(session))
		continue;
	g_clear_pointer(&session->watcher, process_watcher_free);
	g_clear_pointer(&session->recording, recording_free);
	g_clear_pointer(&session->capture, capture_free);
	g_clear_pointer(&session->selection, selection_free);
	g_clear_pointer(&session->launch, launch_free);
	g_clear_pointer(&session->output, session_output_free);
	g_clear_pointer(&session->signals, signals_free);
	session_options_clear(&session->options);
	g_free(session);
}

/* The target chooses its name, so only harmless characters of it get into ours. */
static char *default_path(pid_t pid)
{
	g_autofree char *name = process_name(pid) ?: g_strdup("");

	g_strcanon(name, PLAIN_CHARACTERS, '_');
	return g_strdup_printf("%s%s-%d.bpfprof", g_ascii_isalnum(*name) ? "" : "_", name, pid);
}

static void on_leave(pid_t pid, void *data)
{
	const struct session *session = data;

	if (session->watcher)
		process_watcher_forget(session->watcher, pid);
}

static gboolean on_time_up(void *session)
{
	((struct session *)session)->is_over = true;
	return G_SOURCE_REMOVE;
}

static gboolean show_status(void *data)
{
	const struct session *session = data;

	if (!session->recording)
		return G_SOURCE_REMOVE;
	print_progress(recording_progress(session->recording));
	return G_SOURCE_CONTINUE;
}

/* Node may be the child of a launcher, or of npm. */
static bool check_for_node(const struct session *session, GError **error)
{
	GArray *named = session->selection->pids;
	g_autoptr(GArray) pids = session->options.recording.no_children ? array_new(pid_t)
									: family_descendants(named);

	g_array_prepend_vals(pids, named->data, named->len);
	array_for_each(const pid_t, pid, pids) {
		if (wasm_check_process(*pid, NULL))
			return true;
	}
	/*
	 * No process is Node. The error should be about a real program, and not about a shell that
	 * started it.
	 */
	array_for_each(const pid_t, pid, pids) {
		g_autofree char *executable = process_executable(*pid);

		if (!is_launcher(executable))
			return wasm_check_process(*pid, error);
	}
	return wasm_check_process(selection_leader(session->selection), error);
}

static bool select_targets(struct session *session, GError **error)
{
	if (session->launch) {
		session->selection = selection_of_process(session->launch->pid);
		return process_check(session->launch->pid, error);
	}
	session->selection = selection_find(&session->options, error);
	return session->selection &&
	       (!session->options.recording.wasm || check_for_node(session, error));
}

/* The CPU time of our children that have been reaped, and of the descendants that they reaped. */
static uint64_t children_cpu_ns(void)
{
	struct rusage usage = {0};

	getrusage(RUSAGE_CHILDREN, &usage);
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_SECOND +
	       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * NS_PER_US;
}

bool session_start(struct session *session, GError **error)
{
	struct session_options *options = &session->options;

	if (!select_targets(session, error))
		return false;
	if (options->recording.modules && !options->recording.probes && !options->capture.exact &&
	    !is_live(session))
		log_warning("--module only chooses where probes go, and samples cover every file; "
			    "add --probes to place them");
	options->path = options->path ?: default_path(selection_leader(session->selection));
	options->recording.on_leave = on_leave;
	options->recording.data = session;
	if ((!is_live(session) && !(session->output = session_output_open(options->path, error))) ||
	    !(session->capture = capture_new(&options->capture, error)))
		return false;
	if (session->launch)
		session->unrecorded_cpu_ns =
			children_cpu_ns() + process_cpu_ns(session->launch->pid);
	session->recording = recording_new(session->capture, &options->recording);
	/* A command that is held at its start has no children yet. */
	session->watcher =
		process_watcher_new(session->selection, session->capture, session->recording,
				    session->launch || options->recording.no_children, error);
	if (!session->watcher || !recording_start(session->recording, error))
		return false;
	plan_checkpoint(session, 0);
	if (session->options.duration_ns)
		g_timeout_add(session->options.duration_ns / NS_PER_MS, on_time_up, session);
	if (isatty(STDERR_FILENO) && !is_live(session))
		g_timeout_add(STATUS_INTERVAL_MS, show_status, session);
	return true;
}

void session_wait(struct session *session)
{
	while (!session->is_over && !(session->launch ? session->launch->has_exited
						      : process_watcher_is_done(session->watcher)))
		g_main_context_iteration(NULL, TRUE);
	session->is_over = true;
	log_status_clear();
}

struct profile *session_stop(struct session *session)
{
	g_clear_pointer(&session->watcher, process_watcher_free);
	/*
	 * BPF reads an exiting process's CPU time as of the scheduler's last update, which can be a
	 * whole tick old. For a command that we have reaped, the kernel has the complete figure.
	 */
	if (session->launch && session->launch->has_exited)
		recording_raise_cpu_time(
			session->recording,
			saturating_subtract(children_cpu_ns(), session->unrecorded_cpu_ns));

	struct profile *profile = recording_finish(session->recording);
	g_clear_pointer(&session->recording, recording_free);
	/*
	 * The command is released only after the counts are read, or it could run untraced and make
	 * exact counts wrong.
	 */
	if (session->launch)
		launch_let_go(session->launch);
	return profile;
}

bool session_finish(struct session *session, GError **error)
{
	session_wait(session);

	g_autoptr(GPtrArray) images = recording_images(session->recording);
	owned(profile) profile = session_stop(session);

	kept_binaries_hash(profile, images, session->options.path);

	bool is_written = has_nothing(session, profile)
				  ? fail(error,
					 "no function was chosen, so %s was not written; check "
					 "--only and --module",
					 session->options.path)
				  : session_output_finish(session->output, profile, error);
	g_clear_pointer(&session->capture, capture_free);
	if (is_written)
		kept_binaries_write(profile, images, session->options.path);
	print_stack_summary(&session->options, profile);
	if (is_written)
		print_summary(profile, session->options.path);
	return is_written;
}

void session_wait_for_command(struct session *session)
{
	while (!session->launch->has_exited)
		g_main_context_iteration(NULL, TRUE);
}
