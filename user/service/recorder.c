#include "service/recorder.h"

#include "base/log.h"
#include "base/units.h"
#include "collect/capture.h"
#include "machine/machine.h"
#include "service/discovery.h"
#include "service/window_file.h"
#include "target/process.h"

#define MAX_SERIES 512
#define WARNINGS_PER_WINDOW 5

/* The processes of one target and workload that run one build. */
struct series {
	struct recorder *recorder;
	unsigned target; /* Its index in the configuration. */
	char *label;	 /* The name under which its windows are stored. */
	struct image *executable;
	struct recording *recording;
	int64_t last_left_at;
};

struct recorder {
	struct store_writer *writer;
	struct metrics *metrics;
	struct config *config;
	struct discovery *discovery;
	struct capture *capture; /* NULL while there is no target. */
	GPtrArray *series;
	struct batch *new_builds; /* The executables that the current scan has found. */
	unsigned warnings;
};

static const struct target_config *target_of(const struct series *series)
{
	return series->recorder->config->targets->pdata[series->target];
}

static void on_leave(pid_t pid, void *data)
{
	struct series *series = data;

	series->last_left_at = g_get_real_time() / G_USEC_PER_SEC;
	discovery_forget(series->recorder->discovery, pid);
}

static void series_free(struct series *series)
{
	recording_free(series->recording);
	image_unref(series->executable);
	g_free(series->label);
	g_free(series);
}
DEFINE_OWNED(series, series_free)

static struct series *series_new(struct recorder *recorder, unsigned target, const char *label,
				 struct image *executable)
{
	const struct target_config *settings = recorder->config->targets->pdata[target];
	char *modules[] = {settings->module, NULL};
	struct series *series = g_new(struct series, 1);
	const struct recording_options options = {
		.probes = settings->probes,
		.is_unattended = true,
		.modules = settings->module ? modules : NULL,
		.on_leave = on_leave,
		.data = series,
	};

	*series = (struct series){
		.recorder = recorder,
		.target = target,
		.label = g_strdup(label),
		.executable = image_ref(executable),
		.recording = recording_new(recorder->capture, &options),
	};
	return series;
}

/*
 * The process may have called exec since it was matched. Then it is dropped, and the next scan
 * matches its new program.
 */
static bool add_process(struct series *series, pid_t pid, GError **error)
{
	if (!recording_add_process(series->recording, pid, error))
		return false;

	owned(image) executable = image_of_executable(pid);
	if (executable && strcmp(executable->id, series->executable->id) == 0)
		return true;
	recording_remove_process(series->recording, pid);
	discovery_forget(series->recorder->discovery, pid);
	return false;
}

static bool start_series(struct recorder *recorder, unsigned target, const char *label,
			 struct image *executable, pid_t pid, GError **error)
{
	if (recorder->series->len == MAX_SERIES)
		return fail(error, "%d programs are being recorded already; narrow the targets",
			    MAX_SERIES);

	owned(series) series = series_new(recorder, target, label, executable);
	if (!add_process(series, pid, error) || !recording_start(series->recording, error))
		return false;
	log_info("%s: recording %s, build %s", label, executable->path, executable->id);

	/*
	 * The executable is copied now, because an upgrade may overwrite it before the window ends.
	 */
	recorder->new_builds = recorder->new_builds ?: batch_new(recorder->config);
	batch_add_binary(recorder->new_builds, executable, true);
	g_ptr_array_add(recorder->series, g_steal_pointer(&series));
	return true;
}

static bool follow(struct recorder *recorder, pid_t pid, unsigned target, GError **error)
{
	g_autofree char *label = discovery_label(recorder->config->targets->pdata[target], pid);
	owned(image) executable = image_of_executable(pid);

	if (!label)
		return false;
	if (!executable)
		return process_check(pid, error) &&
		       fail(error, "the executable of process %d is no %s program", pid,
			    host_machine->name);
	pointers_for_each(struct series, series, recorder->series) {
		if (series->target == target && strcmp(series->label, label) == 0 &&
		    strcmp(series->executable->id, executable->id) == 0)
			return add_process(series, pid, error);
	}
	return start_series(recorder, target, label, executable, pid, error);
}

static bool on_found(void *data, pid_t pid, unsigned target)
{
	struct recorder *recorder = data;
	g_autoptr(GError) error = NULL;

	if (capture_follows(recorder->capture, pid) || follow(recorder, pid, target, &error))
		return true;
	if (error && process_live_thread(pid) && recorder->warnings++ < WARNINGS_PER_WINDOW)
		log_warning("%s: %s", target_label(recorder->config->targets->pdata[target]),
			    error->message);
	return false;
}

static void count_processes(const struct recorder *recorder)
{
	const GPtrArray *targets = recorder->config->targets;
	unsigned counts[MAX_TARGETS] = {0};

	pointers_for_each(const struct series, series, recorder->series)
		counts[series->target] += recording_processes(series->recording);
	for (unsigned i = 0; i < targets->len; i++)
		metrics_set_processes(recorder->metrics,
				      ((struct target_config *)targets->pdata[i])->name, counts[i]);
}

static void submit(const struct recorder *recorder, struct batch *batch)
{
	pointers_for_each(const struct series, series, recorder->series)
		batch_add_open_window(batch, series->label, series->executable->id);
	store_writer_submit(recorder->writer, batch);
}

void recorder_scan(struct recorder *recorder)
{
	if (!recorder->capture)
		return;
	discovery_scan(recorder->discovery, recorder->config, on_found, recorder);
	count_processes(recorder);
	if (recorder->new_builds)
		submit(recorder, g_steal_pointer(&recorder->new_builds));
}

/* Returns whether the series goes on. */
static bool close_window(struct series *series, bool is_wanted, struct batch *batch)
{
	const struct target_config *target = target_of(series);
	bool has_processes = recording_processes(series->recording) > 0;
	bool goes_on = is_wanted && has_processes;
	g_autoptr(GPtrArray) images = recording_images(series->recording);
	owned(profile) profile = (goes_on ? recording_take : recording_finish)(series->recording);

	metrics_count_window(series->recorder->metrics, target->name, profile);
	/*
	 * A process that has exited without a sample, such as the shell that started the real
	 * program, is not worth a window.
	 */
	if (!has_processes &&
	    profile->sampled_times.rows->len + profile->kernel_times.rows->len == 0)
		return false;

	/*
	 * The tracker has missed a child, so the next scan must look at every process again to find
	 * it.
	 */
	if (profile->losses[LOSS_MISSED_PROCESS])
		discovery_reset(series->recorder->discovery);
	batch_add_window(batch, series->label, series->executable->id, g_steal_pointer(&profile),
			 images, has_processes ? INT64_MAX : series->last_left_at);
	return goes_on;
}

/* Only the series of the first `kept_targets` go on. The batch is written under `config`. */
static void close_windows(struct recorder *recorder, unsigned kept_targets, struct config *config)
{
	struct batch *batch = batch_new(config);

	for (unsigned i = recorder->series->len; i-- > 0;) {
		struct series *series = recorder->series->pdata[i];

		if (!close_window(series, series->target < kept_targets, batch))
			g_ptr_array_remove_index(recorder->series, i);
	}
	recorder->warnings = 0;
	submit(recorder, batch);
}

void recorder_close_windows(struct recorder *recorder)
{
	close_windows(recorder, MAX_TARGETS, recorder->config);
}

/* Logs the targets that match no process, since a misspelt name would otherwise go unnoticed. */
static void name_idle_targets(const struct recorder *recorder)
{
	const GPtrArray *targets = recorder->config->targets;
	bool has_series[MAX_TARGETS] = {0};

	pointers_for_each(const struct series, series, recorder->series)
		has_series[series->target] = true;
	for (unsigned i = 0; i < targets->len; i++) {
		if (!has_series[i])
			log_info("%s: no process matches yet", target_label(targets->pdata[i]));
	}
}

/*
 * A changed target may now match processes of the targets below it, so only those above the first
 * change can go on.
 */
static unsigned count_unchanged_targets(const struct config *old, const struct config *new)
{
	unsigned count = 0;

	while (old && count < MIN(old->targets->len, new->targets->len) &&
	       target_equal(old->targets->pdata[count], new->targets->pdata[count]))
		count++;
	return count;
}

bool recorder_configure(struct recorder *recorder, struct config *config, GError **error)
{
	const struct capture_options options = {
		.overhead = config->overhead,
		.ends_at_exec = true,
	};

	if (config->targets->len > 0 && !recorder->capture &&
	    !(recorder->capture = capture_new(&options, error)))
		return false;
	close_windows(recorder, count_unchanged_targets(recorder->config, config), config);
	if (config->targets->len > 0)
		capture_set_overhead(recorder->capture, config->overhead);
	else
		g_clear_pointer(&recorder->capture, capture_free);
	g_clear_pointer(&recorder->config, config_unref);
	recorder->config = config_ref(config);
	metrics_configure(recorder->metrics, config);
	discovery_reset(recorder->discovery);
	recorder_scan(recorder);
	name_idle_targets(recorder);
	return true;
}

struct recorder *recorder_new(struct store_writer *writer, struct metrics *metrics)
{
	struct recorder *recorder = g_new(struct recorder, 1);

	*recorder = (struct recorder){
		.writer = writer,
		.metrics = metrics,
		.discovery = discovery_new(),
		.series = g_ptr_array_new_with_free_func((GDestroyNotify)series_free),
	};
	return recorder;
}

void recorder_free(struct recorder *recorder)
{
	if (recorder->config) {
		close_windows(recorder, 0, recorder->config);
		count_processes(recorder);
		config_unref(recorder->config);
	}
	g_ptr_array_unref(recorder->series);
	capture_cleanup(&recorder->capture);
	discovery_free(recorder->discovery);
	g_free(recorder);
}
