#include "service/discovery.h"

#include "target/cgroup.h"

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
		};

		g_array_append_val(patterns, pattern);
	}
	discovery_scan_for(discovery, patterns, handle, data);
}
