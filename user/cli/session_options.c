#include "cli/session_options.h"

#include <string.h>

#include "base/units.h"
#include "cli/debug_options.h"

#define LONGEST_DURATION_NS ((uint64_t)G_MAXINT * NS_PER_MS)

#define WRITERS (SESSION_ATTACH | SESSION_RUN)
#define ATTACHERS (SESSION_ATTACH | SESSION_TOP)
#define ALL_KINDS (WRITERS | SESSION_TOP)

struct shared_option {
	unsigned kinds; /* The commands that take it. */
	GOptionEntry entry;
};

/* Turns a bare --exact into --exact=calls, or GLib would take the next word for its value. */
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

static bool parse_source(const char *text, enum source_choice *source, GError **error)
{
	static const char *const names[] = {[SOURCE_AUTO] = "auto",
					    [SOURCE_LOOK_AHEAD] = "look-ahead",
					    [SOURCE_HARDWARE] = "hardware"};
	g_autofree char *trimmed = g_strstrip(g_strdup(text));

	for (*source = 0; *source < G_N_ELEMENTS(names); (*source)++) {
		if (g_ascii_strcasecmp(trimmed, names[*source]) == 0)
			return true;
	}
	return fail_usage(error, "there is no --source %s; choose auto, look-ahead or hardware",
			  text);
}

static bool check_overhead(const struct capture_options *capture, bool is_given, GError **error)
{
	if (capture->exact && is_given)
		return fail_usage(error, "--exact has no budget; leave out it or --overhead");
	if (capture->heap_interval && capture->overhead == UNLIMITED_OVERHEAD)
		return true;
	return (capture->overhead >= LOWEST_OVERHEAD && capture->overhead <= HIGHEST_OVERHEAD) ||
	       fail_usage(
		       error,
		       "--overhead takes %g%% to %g%%, or 100%% with --heap; --exact has no limit",
		       100 * LOWEST_OVERHEAD, 100 * HIGHEST_OVERHEAD);
}

static bool check_options(const struct session_options *options, GError **error)
{
	const struct capture_options *capture = &options->capture;
	const struct recording_options *recording = &options->recording;

	if (capture->no_breakpoints && (capture->exact || recording->modules || recording->probes))
		return fail_usage(error,
				  "--probes, --exact, --module and --only need probes; leave "
				  "out them or --no-probes");
	if (capture->no_breakpoints && capture->heap_interval)
		return fail_usage(error, "--heap needs probes; leave out it or --no-probes");
	if (capture->exact && capture->source != SOURCE_AUTO)
		return fail_usage(error, "--exact takes no samples; leave out it or --source");
	if (capture->heap_interval && capture->source == SOURCE_HARDWARE)
		return fail_usage(error, "--heap needs the loads and stores that look-ahead sees; "
					 "leave out it or --source");
	if (recording->roots && !capture->contexts)
		return fail_usage(error, "--root needs --contexts");
	if (options->duration_ns > LONGEST_DURATION_NS)
		return fail_usage(error,
				  "-d takes at most 24d; leave it out to capture until Ctrl-C");
	return true;
}

static GArray *entries_for(enum session_kind kind, const GOptionEntry *own,
			   const struct shared_option *shared)
{
	GArray *entries = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));

	for (; own && own->long_name; own++)
		g_array_append_vals(entries, own, 1);
	for (; shared->kinds; shared++) {
		if (shared->kinds & kind)
			g_array_append_val(entries, shared->entry);
	}
	return entries;
}

bool session_options_parse(struct session_options *options, const struct command *command,
			   enum session_kind kind, const GOptionEntry *own, char **argv,
			   GError **error)
{
	g_autofree char *duration = NULL, *overhead = NULL, *exact = NULL, *interval = NULL;
	struct recording_options *recording = &options->recording;
	gboolean no_probes = FALSE, contexts = FALSE, heap = FALSE, wasm = FALSE;
	g_autofree char *source = NULL;
	gboolean no_children = FALSE, probes = FALSE;
	const struct shared_option shared[] = {
		{ATTACHERS,
		 {"unit", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->units,
		  "The processes of a systemd unit; may be repeated", "UNIT"}},
		{ATTACHERS,
		 {"cgroup", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->cgroups,
		  "The processes in and below a cgroup; may be repeated", "PATH"}},
		{ATTACHERS,
		 {"name", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->names,
		  "The processes with this name or executable; may be repeated", "GLOB"}},
		{ATTACHERS,
		 {"container", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->containers,
		  "The containers with this name, glob or id; may be repeated", "NAME"}},
		{ATTACHERS,
		 {"pod", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->pods,
		  "The pods with this name or of this workload; may be repeated", "NAME"}},
		{ATTACHERS,
		 {"namespace", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->namespaces,
		  "The pods in this namespace of Kubernetes; may be repeated", "NAME"}},
		{ATTACHERS,
		 {"label", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->labels,
		  "The pods or containers with these labels, as in app=web", "SELECTOR"}},
		{ATTACHERS,
		 {"no-children", 0, 0, G_OPTION_ARG_NONE, &no_children,
		  "Leave out their descendants, present and future", NULL}},
		{WRITERS,
		 {"output", 'o', 0, G_OPTION_ARG_FILENAME, &options->path,
		  "Where to write the profile (default: NAME-PID.bpfprof)", "FILE"}},
		{ALL_KINDS,
		 {"duration", 'd', 0, G_OPTION_ARG_FILENAME, &duration,
		  "Stop after this long, as in 500ms, 30s, 5m or 1h", "TIME"}},
		{ALL_KINDS,
		 {"overhead", 0, 0, G_OPTION_ARG_FILENAME, &overhead,
		  "The budget, as a share of the target's CPU time (default: 1%)", "N%"}},
		{WRITERS,
		 {"exact", 0, 0, G_OPTION_ARG_FILENAME, &exact,
		  "No budget: count every entry and call, or every edge too", "[edges]"}},
		{ALL_KINDS,
		 {"source", 0, 0, G_OPTION_ARG_FILENAME, &source,
		  "Of branch records: auto (the default), look-ahead or hardware", "SOURCE"}},
		{ALL_KINDS,
		 {"probes", 0, 0, G_OPTION_ARG_NONE, &probes,
		  "Also put uprobes on cold code, which writes to the target's memory", NULL}},
		{ALL_KINDS,
		 {"no-probes", 0, 0, G_OPTION_ARG_NONE, &no_probes,
		  "Take samples alone, with no breakpoints: calls are then shares", NULL}},
		{WRITERS,
		 {"module", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &recording->modules,
		  "Put any probes in these files (default: the executable); may be repeated",
		  "GLOB"}},
		{WRITERS,
		 {"only", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &recording->only,
		  "Probe only these functions; implies --probes, and may be repeated", "GLOB"}},
		{ALL_KINDS, DEBUG_DIR_OPTION},
		{WRITERS,
		 {"wasm", 0, 0, G_OPTION_ARG_NONE, &wasm, "Read Node's WebAssembly modules too",
		  NULL}},
		{WRITERS,
		 {"contexts", 0, 0, G_OPTION_ARG_NONE, &contexts,
		  "Record calling contexts: sampled stacks, or every call with --exact", NULL}},
		{WRITERS,
		 {"root", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &recording->roots,
		  "Start context trees at these functions; may be repeated", "GLOB"}},
		{WRITERS,
		 {"heap", 0, 0, G_OPTION_ARG_NONE, &heap,
		  "Record allocations by call stack; attach holds its probes to the budget", NULL}},
		{WRITERS,
		 {"heap-interval", 0, 0, G_OPTION_ARG_FILENAME, &interval,
		  "Sample a block every so many bytes (default: 32K; 1 with --exact)", "SIZE"}},
		{0},
	};
	g_auto(GStrv) words = kind & WRITERS ? spell_out_exact(argv) : g_strdupv(argv);
	g_autoptr(GArray) entries = entries_for(kind, own, shared);

	options->kind = kind;
	options->capture.overhead = DEFAULT_OVERHEAD;
	options->operands = command_parse(command, (void *)entries->data, words,
					  kind == SESSION_RUN, ANY_NUMBER, error);
	recording->no_children = no_children;
	recording->wasm = wasm;
	recording->probes = probes || recording->only;
	options->capture.no_breakpoints = no_probes;
	options->capture.contexts = contexts;
	return options->operands &&
	       (!duration || parse_duration(duration, &options->duration_ns, error)) &&
	       (!overhead || parse_percent(overhead, &options->capture.overhead, error)) &&
	       (!exact || parse_exactness(exact, &options->capture.exact, error)) &&
	       parse_heap(heap, interval, &options->capture, error) &&
	       (!source || parse_source(source, &options->capture.source, error)) &&
	       check_overhead(&options->capture, overhead, error) && check_options(options, error);
}

void session_options_clear(struct session_options *options)
{
	g_strfreev(options->recording.modules);
	g_strfreev(options->recording.only);
	g_strfreev(options->recording.roots);
	g_strfreev(options->operands);
	g_strfreev(options->units);
	g_strfreev(options->cgroups);
	g_strfreev(options->names);
	g_strfreev(options->containers);
	g_strfreev(options->pods);
	g_strfreev(options->namespaces);
	g_strfreev(options->labels);
	g_free(options->path);
}
