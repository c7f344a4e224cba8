#include "service/discovery.h"

#include "base/log.h"
#include "target/cgroup.h"
#include "target/containers/catalog.h"

void discovery_scan(struct discovery *discovery, const struct config *config,
		    discovery_handler *handle, void *data)
{
	g_autoptr(GArray) patterns = patterns_new();

	pointers_for_each(const struct target_config, target, config->targets) {
		const struct process_pattern pattern = {
			.unit = g_strdup(target->unit),
			.cgroup = g_strdup(target->cgroup),
			.hierarchies = g_strdupv((char *[]){CGROUP_V2, NULL}),
			.executable = g_strdup(target->executable),
			.containers = filter_copy(&target->containers),
		};
		g_autoptr(GError) error = NULL;

		/*
		 * Only the first call can fail. That is just a warning, because at boot the
		 * container runtime may start after the daemon.
		 */
		if (filter_is_set(&target->containers) && !catalog_open(&error))
			log_warning("%s", error->message);
		g_array_append_val(patterns, pattern);
	}
	discovery_scan_for(discovery, patterns, handle, data);
}

char *discovery_label(const struct target_config *target, pid_t pid)
{
	if (!filter_is_set(&target->containers))
		return g_strdup(target_label(target));

	const struct container *container = container_of_process(pid);
	return container ? g_strdup(container->workload) : NULL;
}
