/* Names that the replicas of a service share, and that outlast each of them. */
#pragma once

#include "base/array.h"

/*
 * The name of the Deployment, StatefulSet, DaemonSet, Job or CronJob that made a pod. No runtime
 * knows it, so this undoes what those controllers add to their own names.
 */
char *workload_owner_of_pod(const char *pod, GHashTable *labels);

/* Joins up to three parts, which end with NULL, with "/". They may hold anything. */
char *workload_name(const char *const *parts);
