#include "collect/core/scan.h"

#include "base/units.h"
#include "collect/core/collector.h"
#include "target/process.h"

void member_add_mappings(struct member *member, uint64_t space_before, uint64_t space_after,
			 GArray *mappings, const char *name)
{
	window_add_process(member->recording->window, name, mappings);
	history_add(member->history, space_before, space_after, mappings);
	member->executable = history_executable(member->history);
}

bool member_scan(struct member *member)
{
	uint64_t started_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	uint64_t space = member_space(member);
	GArray *mappings = space ? mappings_read(member->pid, &member->generated) : NULL;
	g_autofree char *name = mappings ? process_name(member->pid) : NULL;

	member->needs_scan = false;
	member->scanned_ns = clock_ns(CLOCK_MONOTONIC);
	if (!mappings)
		return false;
	member_add_mappings(member, space, member_space(member), mappings, name);
	budget_pay_for_scan(member->recording->shared->budget,
			    clock_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns);
	collectors_call(member->recording->collectors, see_mappings, member);
	return true;
}

void scan_by_pid(struct shared_state *shared, pid_t pid)
{
	tracker_poll(shared->tracker);

	struct member *member = member_by_pid(shared, pid);
	if (member)
		member_scan(member);
}

void member_scan_if_due(struct member *member)
{
	const struct shared_state *shared = member->recording->shared;

	if (member->needs_scan && (shared->options.exact || budget_allows_scan(shared->budget)))
		member_scan(member);
}
