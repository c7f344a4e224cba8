#include "cli/session.h"

#include <glib-unix.h>
#include <string.h>
#include <sys/signalfd.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "profile/file.h"
#include "report/brief.h"
#include "target/process.h"
#include "wasm/watcher.h"

#define STATUS_INTERVAL_MS 250
#define LONGEST_DURATION_NS ((uint64_t)G_MAXINT * NS_PER_MS)
#define PLAIN_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._+-"

/* GLib would take the word after a bare --exact for its value. */
static GStrv spell_out_exact(char **argv)
{
	GStrv words = g_strdupv(argv);

	for (char **word = words; *word && strcmp(*word, "--") != 0; word++) {
		if (strcmp(*word, "--exact") == 0) {
			g_free(*word);
			*word = g_strdup("--exact=calls");
		}
	}
	return words;
}

static bool parse_exactness(const char *text, enum exactness *exact, GError **error)
{
	if (g_ascii_strcasecmp(text, "calls") == 0)
		*exact = EXACT_CALLS;
	else if (g_ascii_strcasecmp(text, "edges") == 0)
		*exact = EXACT_EDGES;
	else
		return fail_usage(error, "there is no --exact=%s; use --exact or --exact=edges",
				  text);
	return true;
}

static bool parse_heap(bool is_wanted, const char *interval, struct capture_options *options,
		       GError **error)
{
	if (!is_wanted)
		return !interval || fail_usage(error, "--heap-interval needs --heap");
	options->heap_interval = options->exact ? 1 : DEFAULT_HEAP_INTERVAL;
	if (interval &&
	    !g_ascii_string_to_unsigned(interval, 10, 0, G_MAXUINT64, &options->heap_interval,
					NULL) &&
	    !parse_size(interval, &options->heap_interval, error))
		return false;
	if (options->heap_interval < 1 || options->heap_interval > LONGEST_HEAP_INTERVAL)
		return fail_usage(error, "--heap-interval takes 1 byte to 1G");
	return true;
}

static bool check_options(const struct session *session, bool has_overhead, GError **error)
{
	const struct capture_options *capture = &session->capture_options;
	const struct recording_options *recording = &session->recording_options;

	if (capture->overhead < LOWEST_OVERHEAD || capture->overhead > HIGHEST_OVERHEAD)
		return fail_usage(error, "--overhead takes %g%% to %g%%; --exact has no limit",
				  100 * LOWEST_OVERHEAD, 100 * HIGHEST_OVERHEAD);
	if (capture->exact && has_overhead)
		return fail_usage(error, "--exact has no budget; leave out it or --overhead");
	if (recording->no_probes && (capture->exact || recording->modules || recording->only))
		return fail_usage(error,
				  "--exact, --module and --only need probes; leave out them or "
				  "--no-probes");
	if (recording->no_probes && capture->heap_interval)
		return fail_usage(error, "--heap needs probes; leave out it or --no-probes");
	if (recording->roots && !capture->contexts)
		return fail_usage(error, "--root needs --contexts");
	if (session->duration_ns > LONGEST_DURATION_NS)
		return fail_usage(error,
				  "-d takes at most 24d; leave it out to capture until Ctrl-C");
	return true;
}

static GArray *live_options(const GOptionEntry *own, const GOptionEntry *all)
{
	static const char *const shared[] = {"duration", "overhead", "no-probes", NULL};
	GArray *options = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));

	for (; own->long_name; own++)
		g_array_append_vals(options, own, 1);
	for (; all->long_name; all++) {
		if (g_strv_contains(shared, all->long_name))
			g_array_append_vals(options, all, 1);
	}
	return options;
}

static bool parse(struct session *session, const struct command *command, const GOptionEntry *own,
		  char **argv, int most_operands, GError **error)
{
	g_autofree char *duration = NULL, *overhead = NULL, *exact = NULL, *interval = NULL;
	struct recording_options *recording = &session->recording_options;
	gboolean no_probes = FALSE, contexts = FALSE, heap = FALSE, wasm = FALSE;
	const GOptionEntry options[] = {
		{"output", 'o', 0, G_OPTION_ARG_FILENAME, &session->path,
		 "Where to write the profile (default: NAME-PID.bpfprof)", "FILE"},
		{"duration", 'd', 0, G_OPTION_ARG_FILENAME, &duration,
		 "Stop after this long, as in 500ms, 30s, 5m or 1h", "TIME"},
		{"overhead", 0, 0, G_OPTION_ARG_FILENAME, &overhead,
		 "The budget, as a share of the target's CPU time (default: 1%)", "N%"},
		{"exact", 0, 0, G_OPTION_ARG_FILENAME, &exact,
		 "No budget: count every entry and call, or every edge too", "[edges]"},
		{"no-probes", 0, 0, G_OPTION_ARG_NONE, &no_probes,
		 "Take samples only, and never touch the target's memory", NULL},
		{"module", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &recording->modules,
		 "Probe these files (default: the executable); may be repeated", "GLOB"},
		{"only", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &recording->only,
		 "Probe only these functions; may be repeated", "GLOB"},
		{"wasm", 0, 0, G_OPTION_ARG_NONE, &wasm,
		 "Read Node's WebAssembly modules too; plants no probes unless asked to", NULL},
		{"contexts", 0, 0, G_OPTION_ARG_NONE, &contexts,
		 "Record calling contexts: sampled stacks, or every call with --exact", NULL},
		{"root", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &recording->roots,
		 "Start context trees at these functions; may be repeated", "GLOB"},
		{"heap", 0, 0, G_OPTION_ARG_NONE, &heap,
		 "Record allocations by call stack; each call pays for probes", NULL},
		{"heap-interval", 0, 0, G_OPTION_ARG_FILENAME, &interval,
		 "Sample a block every so many bytes (default: 32K; 1 with --exact)", "SIZE"},
		G_OPTION_ENTRY_NULL,
	};
	g_auto(GStrv) words = spell_out_exact(argv);
	g_autoptr(GArray) live = own ? live_options(own, options) : NULL;

	session->is_live = own;
	session->operands = command_parse(command, live ? (void *)live->data : options,
					  live ? argv : words, 1, most_operands, error);
	recording->wasm = wasm;
	recording->no_probes =
		no_probes || (wasm && !exact && !heap && !recording->modules && !recording->only);
	session->capture_options.contexts = contexts;
	return session->operands &&
	       (!duration || parse_duration(duration, &session->duration_ns, error)) &&
	       (!overhead || parse_percent(overhead, &session->capture_options.overhead, error)) &&
	       (!exact || parse_exactness(exact, &session->capture_options.exact, error)) &&
	       parse_heap(heap, interval, &session->capture_options, error) &&
	       check_options(session, overhead, error);
}

static bool is_job_control(int signal)
{
	return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

/* A stopped bpfprof could not take out a probe that has turned hot, so the probes go first. */
static void suspend(const struct session *session, int signal)
{
	sigset_t stop;

	sigemptyset(&stop);
	sigaddset(&stop, signal);
	/* It stays pending, so that a SIGCONT which comes meanwhile cancels it. */
	raise(signal);
	if (session->recording)
		recording_withdraw_probes(session->recording);
	log_status_clear();
	sigprocmask(SIG_UNBLOCK, &stop, NULL);
	sigprocmask(SIG_BLOCK, &stop, NULL);
}

static void on_signal(struct session *session, const struct signalfd_siginfo *signal)
{
	if (signal->ssi_signo == SIGCHLD) {
		if (session->launch)
			launch_poll(session->launch);
	} else if (is_job_control(signal->ssi_signo)) {
		/* A live view has the terminal in a state that no shell could use. */
		if (!session->is_live)
			suspend(session, signal->ssi_signo);
	} else if (signal->ssi_signo == SIGUSR1) {
		if (!session->recording)
			return;
		profile_free(recording_take(session->recording));
		log_info("dropped the counts so far");
	} else {
		session->is_over = true;
		/* What comes from the terminal reaches the command by itself. */
		if (session->launch && !session->launch->has_exited &&
		    signal->ssi_code != SI_KERNEL)
			kill(session->launch->pid, signal->ssi_signo);
	}
}

static gboolean on_signals(int fd, GIOCondition condition G_GNUC_UNUSED, void *session)
{
	struct signalfd_siginfo signal;

	if (read(fd, &signal, sizeof(signal)) == sizeof(signal))
		on_signal(session, &signal);
	return G_SOURCE_CONTINUE;
}

static bool hold_signals(struct session *session, GError **error)
{
	static const int numbers[] = {SIGINT,  SIGTERM, SIGHUP,	 SIGUSR1,
				      SIGCHLD, SIGTSTP, SIGTTIN, SIGTTOU};
	sigset_t handled, held;

	sigemptyset(&handled);
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
		sigaddset(&handled, numbers[i]);
	/* A reader of our messages that goes away must not cost the profile. */
	held = handled;
	sigaddset(&held, SIGPIPE);
	sigprocmask(SIG_BLOCK, &held, &session->inherited_mask);
	session->signals = signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK);
	if (session->signals < 0)
		return fail(error, "cannot wait for signals: %m");
	g_unix_fd_add(session->signals, G_IO_IN, on_signals, session);
	return true;
}

static struct session *create(const struct command *command, const GOptionEntry *own, char **argv,
			      int most_operands, GError **error)
{
	owned(session) session = g_new0(struct session, 1);

	session->signals = -1;
	session->capture_options.overhead = DEFAULT_OVERHEAD;
	return parse(session, command, own, argv, most_operands, error) &&
			       hold_signals(session, error)
		       ? g_steal_pointer(&session)
		       : NULL;
}

struct session *session_new(const struct command *command, char **argv, int most_operands,
			    GError **error)
{
	return create(command, NULL, argv, most_operands, error);
}

struct session *session_new_live(const struct command *command, const GOptionEntry *options,
				 char **argv, GError **error)
{
	return create(command, options, argv, 1, error);
}

bool session_pid(const struct session *session, pid_t *pid, GError **error)
{
	char *text = g_strstrip(session->operands[0]);
	guint64 number;

	if (!g_ascii_string_to_unsigned(text, 10, 1, G_MAXINT, &number, NULL))
		return fail_usage(error, "'%s' is not a pid; find one with 'pidof -s NAME'", text);
	*pid = number;
	return true;
}

void session_free(struct session *session)
{
	while (g_source_remove_by_user_data(session))
		continue;
	g_clear_pointer(&session->recording, recording_free);
	g_clear_pointer(&session->capture, capture_free);
	g_clear_pointer(&session->launch, launch_free);
	g_clear_pointer(&session->output, output_free);
	close_fd(&session->signals);
	g_strfreev(session->recording_options.modules);
	g_strfreev(session->recording_options.only);
	g_strfreev(session->recording_options.roots);
	g_strfreev(session->operands);
	g_free(session->path);
	g_free(session);
}

/* The target chooses its name, so only harmless characters of it get into ours. */
static char *default_path(pid_t pid)
{
	g_autofree char *name = process_name(pid) ?: g_strdup("");

	g_strcanon(name, PLAIN_CHARACTERS, '_');
	return g_strdup_printf("%s%s-%d.bpfprof", g_ascii_isalnum(*name) ? "" : "_", name, pid);
}

static void end(void *session)
{
	((struct session *)session)->is_over = true;
}

static gboolean on_time_up(void *session)
{
	end(session);
	return G_SOURCE_REMOVE;
}

static gboolean show_status(void *data)
{
	const struct session *session = data;

	if (!session->recording)
		return G_SOURCE_REMOVE;

	struct recording_progress progress = recording_progress(session->recording);
	log_status("%s  %s samples  %s probes  %s hits  %.2f%% overhead  Ctrl-C ends",
		   format_duration(progress.wall_ns).text, format_count(progress.samples).text,
		   format_count(progress.probes).text, format_rounded(progress.probe_hits).text,
		   MIN(100.0 * progress.cost_ns / MAX(progress.cpu_ns, 1), 100));
	return G_SOURCE_CONTINUE;
}

static void add_workers(const struct session *session, pid_t pid)
{
	g_autoptr(GArray) workers = process_workers(pid);

	array_for_each(const pid_t, worker, workers) {
		g_autoptr(GError) error = NULL;

		if (!capture_follows(session->capture, *worker) &&
		    !recording_add_process(session->recording, *worker, &error) &&
		    process_live_thread(*worker))
			log_warning("%s", error->message);
	}
}

bool session_start(struct session *session, pid_t pid, GError **error)
{
	session->path = session->path ?: default_path(pid);
	session->recording_options.on_empty = session->launch ? NULL : end;
	session->recording_options.data = session;
	if (!process_check(pid, error) ||
	    (session->recording_options.wasm && !session->launch &&
	     !wasm_check_process(pid, error)) ||
	    (!session->is_live &&
	     !(session->output = output_open(session->path, OUTPUT_PROFILE, error))) ||
	    !(session->capture = capture_new(&session->capture_options, error)))
		return false;
	session->recording = recording_new(session->capture, &session->recording_options);
	if (!recording_add_process(session->recording, pid, error))
		return false;
	add_workers(session, pid);
	if (!recording_start(session->recording, error))
		return false;
	if (session->duration_ns)
		g_timeout_add(session->duration_ns / NS_PER_MS, on_time_up, session);
	if (isatty(STDERR_FILENO) && !session->is_live)
		g_timeout_add(STATUS_INTERVAL_MS, show_status, session);
	return true;
}

static void sum_up_stacks(const struct session *session, const struct profile *profile)
{
	uint64_t hits = profile->totals[TOTAL_ALLOCATOR_HITS];
	uint64_t cpu_ns = profile->totals[TOTAL_CPU_NS];
	uint64_t cost_ns = MIN(profile->totals[TOTAL_ALLOCATOR_COST_NS], cpu_ns);

	if (session->recording_options.roots && profile->context_roots.rows->len == 0)
		log_warning("--root matched no function that ran, so the trees start at the "
			    "outermost calls");
	if (hits)
		log_info("allocator probes: %s hits took about %s of the target's %s of CPU time "
			 "(%.1f%%)",
			 format_count(hits).text, format_duration(cost_ns).text,
			 format_duration(cpu_ns).text, 100.0 * cost_ns / MAX(cpu_ns, 1));
	else if (session->capture_options.heap_interval)
		log_warning("no call of malloc or its kin was seen; a program with an allocator of "
			    "its own, or a stripped static one, cannot be recorded");
}

static void sum_up(const struct profile *profile, const char *path)
{
	g_autofree char *quoted =
		path[strspn(path, PLAIN_CHARACTERS "/")] ? g_shell_quote(path) : g_strdup(path);

	if (isatty(STDERR_FILENO))
		report_print_brief(profile, stderr);
	if (strcmp(path, "-") != 0)
		log_info("wrote %s; next: bpfprof report %s", path, quoted);
}

/* What a mistyped --only or --module gives. It must not replace a profile. */
static bool has_nothing(const struct session *session, const struct profile *profile)
{
	const struct recording_options *options = &session->recording_options;

	pointers_for_each(const struct module, module, profile->modules) {
		if (module->symbols->len > 0)
			return false;
	}
	return session->capture_options.exact && (options->only || options->modules);
}

/* After a merge, nothing else tells which captures had stacks. */
static void note_kinds_of_stacks(const struct capture_options *options, uint64_t *totals)
{
	if (options->contexts)
		totals[options->exact ? TOTAL_EXACT_CONTEXT_CPU_NS : TOTAL_SAMPLED_CONTEXT_CPU_NS] =
			totals[TOTAL_CPU_NS];
	if (options->heap_interval)
		totals[TOTAL_HEAP_CPU_NS] = totals[TOTAL_CPU_NS];
	totals[TOTAL_SAMPLED_HEAP_CAPTURES] = options->heap_interval > 1;
}

bool session_finish(struct session *session, GError **error)
{
	while (!session->is_over && !(session->launch && session->launch->has_exited))
		g_main_context_iteration(NULL, TRUE);
	log_status_clear();
	if (session->launch)
		session->launch->observer = NULL;

	owned(profile) profile = recording_finish(session->recording);
	g_clear_pointer(&session->recording, recording_free);
	note_kinds_of_stacks(&session->capture_options, profile->totals);
	bool is_written = has_nothing(session, profile)
				  ? fail(error,
					 "no function was chosen, so %s was not written; check "
					 "--only and --module",
					 session->path)
				  : profile_write(profile, session->output, error);
	g_clear_pointer(&session->capture, capture_free);
	sum_up_stacks(session, profile);
	if (is_written)
		sum_up(profile, session->path);
	return is_written;
}

void session_wait_for_command(struct session *session)
{
	while (!session->launch->has_exited)
		g_main_context_iteration(NULL, TRUE);
}
