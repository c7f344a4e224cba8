#include "service/metrics.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/access.h"
#include "base/units.h"

struct description {
	const char *name, *type, *help;
};

static const struct description daemon_metrics[] = {
#define METRIC(constant, name, type, help) {name, type, help},
#include "service/metrics.def"
#undef METRIC
};

enum {
	PROCESSES,
	WINDOWS,
	SAMPLES,
	PROBE_HITS,
	CPU,
	KERNEL,
	OVERHEAD,
	TARGET_METRIC_COUNT
};

static const struct description target_metrics[] = {
	[PROCESSES] = {"processes", "gauge", "Processes being profiled."},
	[WINDOWS] = {"windows_total", "counter", "Windows closed."},
	[SAMPLES] = {"samples_total", "counter", "Samples taken."},
	[PROBE_HITS] = {"probe_hits_total", "counter", "Times that a probe fired."},
	[CPU] = {"target_cpu_seconds_total", "counter", "CPU time of the profiled processes."},
	[KERNEL] = {"target_kernel_seconds_total", "counter",
		    "The part of their CPU time that was in the kernel."},
	[OVERHEAD] =
		{"overhead_seconds_total", "counter",
		 "CPU time that samples, breakpoints and probes took from the profiled processes."},
};

struct target_figures {
	double values[TARGET_METRIC_COUNT];
	uint64_t losses[LOSS_COUNT];
};

struct metrics {
	GMutex lock;
	double values[METRIC_COUNT];
	GTree *targets; /* Of struct target_figures, by a name that needs no escaping. */
};

static GTree *targets_new(void)
{
	return g_tree_new_full((GCompareDataFunc)(void (*)(void))g_strcmp0, NULL, g_free, g_free);
}

struct metrics *metrics_new(void)
{
	struct metrics *metrics = g_new0(struct metrics, 1);

	g_mutex_init(&metrics->lock);
	metrics->targets = targets_new();
	return metrics;
}

void metrics_free(struct metrics *metrics)
{
	g_mutex_clear(&metrics->lock);
	g_tree_unref(metrics->targets);
	g_free(metrics);
}

void metrics_set(struct metrics *metrics, enum metric metric, double value)
{
	g_mutex_lock(&metrics->lock);
	metrics->values[metric] = value;
	g_mutex_unlock(&metrics->lock);
}

void metrics_add(struct metrics *metrics, enum metric metric, double amount)
{
	g_mutex_lock(&metrics->lock);
	metrics->values[metric] += amount;
	g_mutex_unlock(&metrics->lock);
}

void metrics_configure(struct metrics *metrics, const struct config *config)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&metrics->lock);
	g_autoptr(GTree) old = metrics->targets;

	metrics->targets = targets_new();
	for (unsigned i = 0; i < config->targets->len; i++) {
		const struct target_config *target = config->targets->pdata[i];
		const struct target_figures *figures =
			g_tree_lookup(old, target->name) ?: &(struct target_figures){0};

		g_tree_insert(metrics->targets, g_strdup(target->name),
			      g_memdup2(figures, sizeof(*figures)));
	}
	metrics->values[METRIC_BUDGET] = config->overhead;
}

void metrics_count_window(struct metrics *metrics, const char *target,
			  const struct profile *profile)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&metrics->lock);
	struct target_figures *figures = g_tree_lookup(metrics->targets, target);
	const uint64_t *totals = profile->totals;

	if (!figures)
		return;
	figures->values[WINDOWS]++;
	figures->values[SAMPLES] +=
		totals[TOTAL_LOOKAHEAD_SAMPLES] + totals[TOTAL_HARDWARE_SAMPLES];
	figures->values[PROBE_HITS] += totals[TOTAL_PROBE_HITS];
	figures->values[CPU] += (double)totals[TOTAL_CPU_NS] / NS_PER_SECOND;
	figures->values[KERNEL] += (double)totals[TOTAL_KERNEL_NS] / NS_PER_SECOND;
	figures->values[OVERHEAD] += (double)profile_cost_ns(profile) / NS_PER_SECOND;
	for (int loss = 0; loss < LOSS_COUNT; loss++)
		figures->losses[loss] += profile->losses[loss];
}

void metrics_set_processes(struct metrics *metrics, const char *target, unsigned count)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&metrics->lock);
	struct target_figures *figures = g_tree_lookup(metrics->targets, target);

	if (figures)
		figures->values[PROCESSES] = count;
}

static void add_heading(GString *text, const struct description *metric)
{
	g_string_append_printf(text, "# HELP bpfprof_%s %s\n# TYPE bpfprof_%s %s\n", metric->name,
			       metric->help, metric->name, metric->type);
}

static void add_metric(GString *text, const struct description *metric, double value)
{
	add_heading(text, metric);
	g_string_append_printf(text, "bpfprof_%s %.15g\n", metric->name, value);
}

static void add_target_metrics(GString *text, GTree *targets)
{
	for (int i = 0; i < TARGET_METRIC_COUNT; i++) {
		add_heading(text, &target_metrics[i]);
		for (GTreeNode *at = g_tree_node_first(targets); at; at = g_tree_node_next(at)) {
			const struct target_figures *figures = g_tree_node_value(at);

			g_string_append_printf(text, "bpfprof_%s{target=\"%s\"} %.15g\n",
					       target_metrics[i].name, (char *)g_tree_node_key(at),
					       figures->values[i]);
		}
	}
	add_heading(text, &(struct description){"losses_total", "counter",
						"Events that could not be counted, by kind."});
	for (GTreeNode *at = g_tree_node_first(targets); at; at = g_tree_node_next(at)) {
		const struct target_figures *figures = g_tree_node_value(at);

		for (int loss = 0; loss < LOSS_COUNT; loss++)
			g_string_append_printf(
				text,
				"bpfprof_losses_total{target=\"%s\",kind=\"%s\"} %" PRIu64 "\n",
				(char *)g_tree_node_key(at), loss_names[loss],
				figures->losses[loss]);
	}
}

char *metrics_render(struct metrics *metrics)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&metrics->lock);
	GString *text = g_string_new(NULL);

	add_target_metrics(text, metrics->targets);
	add_metric(text,
		   &(struct description){"daemon_cpu_seconds_total", "counter",
					 "CPU time of the daemon itself."},
		   (double)clock_ns(CLOCK_PROCESS_CPUTIME_ID) / NS_PER_SECOND);
	for (int i = 0; i < METRIC_COUNT; i++)
		add_metric(text, &daemon_metrics[i], metrics->values[i]);
	return g_string_free(text, FALSE);
}

/*
 * This does not use base/output.h, because the mode must be set before the rename, and a file that
 * is rewritten every few seconds is not worth a sync.
 */
bool metrics_write(struct metrics *metrics, const char *path, GError **error)
{
	g_autofree char *text = metrics_render(metrics);
	g_autofree char *temporary = g_strconcat(path, ".tmp", NULL);
	g_autofree char *folder_path = g_path_get_dirname(path);
	g_autofree char *name = g_path_get_basename(path);

	unlink(temporary);

	owned_fd folder = open(folder_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	owned_fd fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd >= 0 && dprintf(fd, "%s", text) >= 0 && fchmod(fd, 0644) == 0 &&
	    access_inherit(fd, folder, name) && rename(temporary, path) == 0)
		return true;
	fail(error, "cannot write the metrics to %s: %m; choose another file", path);
	unlink(temporary);
	return false;
}
