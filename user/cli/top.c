#include "cli/session.h"
#include "report/live/recent.h"
#include "report/live/screen.h"
#include "report/live/view.h"

#define USUAL_INTERVAL_NS (2 * NS_PER_SECOND)
#define SHORTEST_INTERVAL_NS (100 * NS_PER_MS)
#define LONGEST_INTERVAL_NS (3600 * NS_PER_SECOND)
#define USUAL_SPAN_NS (30 * NS_PER_SECOND)
/* Rows of the screen for the header, the titles, the number of hidden rows and the keys. */
#define FRAME_ROWS 7

struct top {
	struct session *session;
	uint64_t interval_ns, span_ns;
	gboolean json;
	struct view view;
	struct recent *recent;
	struct profile *shown;
	struct feed *feed;
	/* NULL if the output is no terminal, and frames are printed one after another. */
	struct screen *screen;
};

static void top_done(struct top *top)
{
	g_clear_pointer(&top->session, session_free);
	g_clear_pointer(&top->recent, recent_free);
	g_clear_pointer(&top->shown, profile_free);
	g_clear_pointer(&top->feed, feed_free);
}

static void draw(const struct top *top)
{
	struct terminal terminal = terminal_open(stdout);
	struct view view = top->view;
	unsigned height;

	if (top->screen) {
		screen_size(&terminal.width, &height);
		terminal.width = MAX(terminal.width, NARROWEST_TERMINAL);
		view.options.limit = MAX(saturating_subtract(height, FRAME_ROWS), 1);
	}

	g_autofree char *text =
		top->json ? view_json(&view, top->shown) : view_text(&view, top->shown, terminal);
	g_autofree char *keys = top->screen ? view_keys(&view, &terminal) : NULL;

	if (top->screen)
		screen_show(top->screen, text, keys);
	else
		feed_send(top->feed, text);
}

static void show_latest(struct top *top)
{
	g_clear_pointer(&top->shown, profile_free);
	top->shown = recent_sum(top->recent);
	draw(top);
}

static gboolean on_interval(void *data)
{
	struct top *top = data;

	if (top->session->is_over)
		return G_SOURCE_CONTINUE;
	top->view.probes = recording_progress(top->session->recording).probes;
	recent_add(top->recent, recording_take(top->session->recording));
	if (!top->view.is_paused)
		show_latest(top);
	return G_SOURCE_CONTINUE;
}

static void on_key(char key, void *data)
{
	struct top *top = data;

	key = g_ascii_tolower(key);
	if (key == 'q') {
		top->session->is_over = true;
	} else if (key == 'z') {
		profile_free(recording_take(top->session->recording));
		recent_clear(top->recent);
		top->view.is_paused = false;
		show_latest(top);
	} else if (key == KEY_REDRAW || view_press(&top->view, key)) {
		draw(top);
	}
}

/* Ignores the signals that would stop or kill bpfprof before it can restore the terminal. */
static void keep_running(void)
{
	static const int numbers[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGQUIT, SIGPIPE};

	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
		signal(numbers[i], SIG_IGN);
}

static bool watch(struct top *top, GError **error)
{
	struct session *session = top->session;

	keep_running();
	top->view.pid = selection_leader(session->selection);
	top->recent = recent_new(top->span_ns);
	top->feed = feed_new(&session->is_over);
	top->screen = top->json ? NULL : screen_open(top->feed, on_key, top);
	if (top->screen)
		show_latest(top);
	else
		process_watcher_announce(session->watcher);

	unsigned timer = g_timeout_add(top->interval_ns / NS_PER_MS, on_interval, top);
	session_wait(session);
	g_source_remove(timer);

	/*
	 * The capture ends first, so that a slow reader of the output cannot keep the target under
	 * it.
	 */
	recent_add(top->recent, session_stop(session));
	g_clear_pointer(&session->capture, capture_free);
	g_clear_pointer(&top->screen, screen_close);
	sigprocmask(SIG_SETMASK, &session->signals->inherited_mask, NULL);
	top->view.is_paused = false;
	show_latest(top);
	return feed_finish(top->feed, error);
}

static bool parse_interval(const char *text, uint64_t *ns, GError **error)
{
	return parse_duration(text, ns, error) &&
	       ((*ns >= SHORTEST_INTERVAL_NS && *ns <= LONGEST_INTERVAL_NS) ||
		fail_usage(error, "--interval takes 100ms to 1h"));
}

static bool parse(struct top *top, const struct command *command, char **argv, GError **error)
{
	g_autofree char *interval = NULL, *span = NULL, *sort = NULL;
	struct report_options *shown = &top->view.options;
	int limit = NO_LIMIT_GIVEN;
	const GOptionEntry options[] = {
		{"interval", 'i', 0, G_OPTION_ARG_FILENAME, &interval,
		 "Refresh this often (default: 2s)", "TIME"},
		{"window", 'w', 0, G_OPTION_ARG_FILENAME, &span,
		 "Show about this much of the past (default: 30s)", "TIME"},
		{"module", 'm', 0, G_OPTION_ARG_FILENAME_ARRAY, &shown->modules,
		 "Show and probe only the files that match; may be repeated", "GLOB"},
		{"sort", 's', 0, G_OPTION_ARG_FILENAME, &sort, SORT_HELP, "KEY"},
		{"limit", 'n', 0, G_OPTION_ARG_INT, &limit,
		 "Print N rows, or all for 0 (default: 15); a screen is filled", "N"},
		{"json", 0, 0, G_OPTION_ARG_NONE, &top->json,
		 "Print each refresh as a line of JSON", NULL},
		G_OPTION_ENTRY_NULL,
	};

	top->session = session_new(command, SESSION_TOP, options, argv, error);
	if (!top->session)
		return false;
	top->session->options.recording.modules = g_strdupv(shown->modules);
	return (!interval || parse_interval(interval, &top->interval_ns, error)) &&
	       (!span || parse_duration(span, &top->span_ns, error)) &&
	       (!sort || parse_sort_key(sort, &shown->sort, error)) &&
	       choose_limit(limit, false, &shown->limit, error);
}

static int run(const struct command *command, int argc G_GNUC_UNUSED, char **argv, GError **error)
{
	__attribute__((cleanup(top_done))) struct top top = {.interval_ns = USUAL_INTERVAL_NS,
							     .span_ns = USUAL_SPAN_NS};

	return parse(&top, command, argv, error) && session_start(top.session, error) &&
			       watch(&top, error)
		       ? EXIT_OK
		       : EXIT_FAILED;
}

const struct command top_command = {
	.name = "top",
	.arguments = "PID...",
	.summary = "Watch what is hot in running processes",
	.examples = "Keys: q quits, s sorts, z starts afresh, space pauses, and tab or 1 to 6 turn "
		    "the\n"
		    "page. In a file or a pipe, each refresh follows the one before.\n\n"
		    "Examples:\n"
		    "  sudo bpfprof top 1234\n"
		    "  sudo bpfprof top --name postgres\n"
		    "  sudo bpfprof top 1234 -d 1m -i 10s -w 10s >hot.log\n",
	.run = run,
};
