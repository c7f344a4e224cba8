#include "collect/probes/safety.h"

#include "base/units.h"
#include "target/memory.h"
#include "target/process.h"

/* The rest is left free, since the target's own use may grow. */
#define MOST_OF_SPARE_MEMORY 0.5

/*
 * Whether the tracer is part of the target, and is strace or a sanitizer's leak check. Neither sets
 * breakpoints.
 */
static bool only_watches(const struct member *member, pid_t tracer)
{
	g_autofree char *tracer_name = process_name(tracer), *name = process_name(member->pid);

	return member_by_pid(member->recording->shared, tracer) &&
	       (!g_strcmp0(tracer_name, "strace") || !g_strcmp0(tracer_name, name));
}

pid_t member_debugger(const struct member *member)
{
	pid_t tracer = process_tracer(member->pid);

	return !tracer || tracer == getpid() || only_watches(member, tracer) ? 0 : tracer;
}

uint64_t bytes_copied_for(GArray *addresses)
{
	uint64_t page_size = getpagesize();

	array_for_each(uint64_t, address, addresses)
		*address /= page_size;
	array_sort_unique(addresses);
	return addresses->len * page_size;
}

bool check_probes_are_safe(const struct member *member, uint64_t copied_bytes, GError **error)
{
	pid_t debugger = member_debugger(member);

	if (debugger)
		return fail(
			error,
			"process %d is being debugged or traced by process %d, and probes could "
			"kill it; detach that, or capture without probes",
			member->pid, debugger);

	uint64_t spare = process_spare_memory(member->pid);
	if (copied_bytes > spare * MOST_OF_SPARE_MEMORY)
		return fail(error,
			    "probes would copy %s of code in process %d, which has only %s of "
			    "memory to spare; raise its limit, narrow --only, or capture without "
			    "probes",
			    format_size(copied_bytes).text, member->pid, format_size(spare).text);
	return true;
}
