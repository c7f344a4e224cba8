/* Finds the processes that the configuration's targets name. */
#pragma once

#include "service/config.h"
#include "target/discovery.h"

/* As discovery_scan_for(), with a pattern for each target. */
void discovery_scan(struct discovery *discovery, const struct config *config,
		    discovery_handler *handle, void *data);

/*
 * The name under which to store the windows of a process that the target has just matched. NULL if
 * the process has exited.
 */
char *discovery_label(const struct target_config *target, pid_t pid);
