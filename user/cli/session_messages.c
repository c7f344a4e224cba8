#include "cli/session_messages.h"

#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "report/brief.h"

void print_progress(struct recording_progress progress)
{
	g_autofree char *probes =
		progress.probes || progress.probe_hits
			? g_strdup_printf("%s probes  %s hits  ",
					  format_count(progress.probes).text,
					  format_rounded(progress.probe_hits).text)
			: g_strdup("");

	log_status("%s  %s samples  %s%.2f%% overhead  Ctrl-C ends",
		   format_duration(progress.wall_ns).text, format_count(progress.samples).text,
		   probes, MIN(100.0 * progress.cost_ns / MAX(progress.cpu_ns, 1), 100));
}

void print_stack_summary(const struct session_options *options, const struct profile *profile)
{
	uint64_t hits = profile->totals[TOTAL_ALLOCATOR_HITS];
	uint64_t cpu_ns = profile->totals[TOTAL_CPU_NS];
	uint64_t cost_ns = MIN(profile->totals[TOTAL_ALLOCATOR_COST_NS], cpu_ns);

	if (options->recording.roots && profile->context_roots.rows->len == 0)
		log_warning("--root matched no function that ran, so the trees start at the "
			    "outermost calls");
	if (hits)
		log_info("allocator probes: %s hits took about %s of the target's %s of CPU time "
			 "(%.1f%%)",
			 format_count(hits).text, format_duration(cost_ns).text,
			 format_duration(cpu_ns).text, 100.0 * cost_ns / MAX(cpu_ns, 1));
	else if (options->capture.heap_interval)
		log_warning("no call of malloc or its kin was seen; a program with an allocator of "
			    "its own, or a stripped static one, cannot be recorded");
}

void print_summary(const struct profile *profile, const char *path)
{
	g_autofree char *quoted = text_shell_word(path);

	if (isatty(STDERR_FILENO))
		report_print_brief(profile, stderr);
	if (strcmp(path, "-") != 0)
		log_info("wrote %s; next: bpfprof report %s", path, quoted);
}
