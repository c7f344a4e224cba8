#include "service/daemon.h"

#include <glib-unix.h>
#include <sys/stat.h>

#include "base/host.h"
#include "base/log.h"
#include "service/listener.h"
#include "service/notify.h"
#include "service/recorder.h"
#include "service/store.h"

#define LONGEST_METRICS_GAP_NS (15 * NS_PER_SECOND)
#define PINGS_PER_WATCHDOG 4

struct daemon {
	const char *config_path;
	struct config *config;
	struct metrics *metrics;
	struct listener *listener;
	struct recorder *recorder;
	unsigned window_timer, metrics_timer;
	bool metrics_are_failing, is_stopping;
};

static gboolean write_metrics(void *data)
{
	struct daemon *daemon = data;
	const char *path = daemon->config->metrics_file;
	g_autoptr(GError) error = NULL;

	if (path && !metrics_write(daemon->metrics, path, &error) && !daemon->metrics_are_failing)
		log_warning("%s", error->message);
	daemon->metrics_are_failing = error;
	return G_SOURCE_CONTINUE;
}

static gboolean on_window_end(void *data)
{
	recorder_close_windows(((struct daemon *)data)->recorder);
	return G_SOURCE_CONTINUE;
}

static gboolean on_scan(void *data)
{
	recorder_scan(((struct daemon *)data)->recorder);
	return G_SOURCE_CONTINUE;
}

static void set_timer(struct daemon *daemon, unsigned *timer, uint64_t ns, GSourceFunc function)
{
	g_clear_handle_id(timer, g_source_remove);
	*timer = g_timeout_add(ns / NS_PER_MS, function, daemon);
}

static void announce(const struct daemon *daemon)
{
	const struct config *config = daemon->config;
	unsigned count = config->targets->len;
	g_autofree char *status =
		count ? g_strdup_printf("profiling %u target%s into %s, in windows of %s", count,
					plural(count), config->store,
					format_duration(config->window_ns).text)
		      : g_strdup_printf("profiling nothing; name a target in %s, and reload",
					daemon->config_path);

	log_info("%s", status);
	notify_manager("READY=1\nSTATUS=%s", status);
}

/* Puts a configuration in force. If that fails, the old one stays in force. */
static bool apply(struct daemon *daemon, struct config *config, GError **error)
{
	const struct config *old = daemon->config;
	const char *address = config->metrics_listen;
	bool is_new_address = g_strcmp0(address, old ? old->metrics_listen : NULL) != 0;
	owned(listener) listener = NULL;

	if (old && strcmp(old->store, config->store) != 0)
		return fail(error, "the store cannot move while the daemon runs; restart it");
	if (is_new_address && address &&
	    !(listener = listener_new(address, daemon->metrics, error)))
		return false;
	if (!recorder_configure(daemon->recorder, config, error))
		return false;
	if (is_new_address) {
		listener_cleanup(&daemon->listener);
		daemon->listener = g_steal_pointer(&listener);
	}
	g_clear_pointer(&daemon->config, config_unref);
	daemon->config = config_ref(config);
	set_timer(daemon, &daemon->window_timer, config->window_ns, on_window_end);
	set_timer(daemon, &daemon->metrics_timer, MIN(config->window_ns, LONGEST_METRICS_GAP_NS),
		  write_metrics);
	metrics_set(daemon->metrics, METRIC_CONFIG_OK, true);
	write_metrics(daemon);
	announce(daemon);
	return true;
}

static gboolean on_reload(void *data)
{
	struct daemon *daemon = data;
	g_autoptr(GError) error = NULL;
	owned(config) config = config_read(daemon->config_path, &error);

	if (!config || !apply(daemon, config, &error)) {
		metrics_set(daemon->metrics, METRIC_CONFIG_OK, false);
		log_error("keeping the old configuration: %s", error->message);
	}
	return G_SOURCE_CONTINUE;
}

static gboolean on_stop(void *data)
{
	((struct daemon *)data)->is_stopping = true;
	return G_SOURCE_CONTINUE;
}

static gboolean on_watchdog(void *data G_GNUC_UNUSED)
{
	notify_manager("WATCHDOG=1");
	return G_SOURCE_CONTINUE;
}

static bool serve(struct daemon *daemon, struct config *config, GError **error)
{
	uint64_t watchdog_us = notify_watchdog_us();

	if (!apply(daemon, config, error))
		return false;
	g_timeout_add_seconds(1, on_scan, daemon);
	if (watchdog_us)
		g_timeout_add(watchdog_us / G_TIME_SPAN_MILLISECOND / PINGS_PER_WATCHDOG,
			      on_watchdog, daemon);
	while (!daemon->is_stopping)
		g_main_context_iteration(NULL, TRUE);
	notify_manager("STOPPING=1");
	return true;
}

bool daemon_run(const char *config_path, GError **error)
{
	umask(S_IWGRP | S_IRWXO);
	host_share_cgroup_view();

	owned(config) config = config_read(config_path, error);
	owned_fd lock = config ? store_claim(config->store, error) : -1;
	if (lock < 0)
		return false;

	owned(metrics) metrics = metrics_new();
	struct store_writer *writer = store_writer_new(metrics);
	struct daemon daemon = {
		.config_path = config_path,
		.metrics = metrics,
		.recorder = recorder_new(writer, metrics),
	};

	signal(SIGPIPE, SIG_IGN);
	g_unix_signal_add(SIGHUP, on_reload, &daemon);
	g_unix_signal_add(SIGINT, on_stop, &daemon);
	g_unix_signal_add(SIGTERM, on_stop, &daemon);

	bool ok = serve(&daemon, config, error);
	recorder_free(daemon.recorder);
	ok &= store_writer_stop(writer, ok ? error : NULL);
	listener_cleanup(&daemon.listener);
	if (daemon.config) {
		write_metrics(&daemon);
		config_unref(daemon.config);
	}
	return ok;
}
