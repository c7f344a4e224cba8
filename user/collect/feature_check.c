#include "collect/feature_check.h"

#include "base/units.h"
#include "collect/breakpoints/trial.h"
#include "collect/capture.h"
#include "collect/kernel/events.h"
#include "collect/kernel/programs.h"
#include "collect/loop.h"
#include "collect/probes/link.h"
#include "collect/probes/set.h"
#include "collect/samples/source.h"

/*
 * The programs of a default capture have loaded by now, so a failure here only rules out some
 * options.
 */
static void check_programs(GArray *results)
{
	g_autoptr(GError) error = NULL;
	unsigned count;

	if (programs_try_all(&count, &error))
		check_result_add(results, CHECK_GOOD, "BPF", "all %u programs load", count);
	else
		check_result_add(results, CHECK_LIMITED, "BPF", "%s", error->message);
}

static void check_samples(GArray *results)
{
	g_autoptr(GError) error = NULL;
	struct sample_source source;

	sample_source_try_hardware(&source, &error);
	check_result_add(results, CHECK_GOOD, "samples", "%s; an interrupt takes %s",
			 source.is_hardware ? source.hardware.name : "look-ahead",
			 format_duration(cost_of_interrupt()).text);
	if (source.is_hardware)
		check_result_add(
			results, CHECK_GOOD, "branch hardware",
			"passes its self-test; %u records take %s, and a context switch %s more",
			source.traits.depth, format_duration(source.traits.interrupt_ns).text,
			format_duration(source.traits.switch_ns).text);
	else
		check_result_add(results, CHECK_LIMITED, "branch hardware", "%s, since %s",
				 source.is_offered ? "fails its self-test"
						   : "mispredictions are unknown",
				 error->message);
}

static void check_breakpoints(GArray *results, const struct capture *capture)
{
	g_autoptr(GError) error = NULL;
	owned(trials) trials = trials_new(&capture->shared, &error);

	if (trials)
		check_result_add(results, CHECK_GOOD, "breakpoints",
				 "they turn samples into counts");
	else
		check_result_add(results, CHECK_LIMITED, "breakpoints",
				 "%s, so calls are given as shares", error->message);
}

static void check_probes(GArray *results, struct capture *capture)
{
	g_autoptr(GError) error = NULL;
	owned(recording) recording = recording_new(capture, &(struct recording_options){0});
	owned(image) image = image_of_vdso();
	const struct set_options options = {.depth = PLAN_ENTRIES};
	owned(probe_set) set = image ? probe_set_new(recording, image, 0, &options, &error) : NULL;

	if (!set || !set->costs.is_measured)
		check_result_add(results, CHECK_LIMITED, "probes",
				 "%s; only --probes, --exact and --heap need them",
				 error ? error->message
				       : "cannot place one; it takes CONFIG_UPROBE_EVENTS and "
					 "CAP_SYS_ADMIN");
	else if (probe_links_are_multi())
		check_result_add(results, CHECK_GOOD, "probes",
				 "uprobe_multi; a hit takes %s, or %s if stepped",
				 format_duration(set->costs.emulated_ns).text,
				 format_duration(set->costs.stepped_ns).text);
	else
		check_result_add(
			results, CHECK_LIMITED, "probes",
			"perf uprobes, at most %d and none on cold code; Linux 6.10 lifts both "
			"limits",
			MAX_PERF_UPROBES);
}

GArray *feature_check(void)
{
	GArray *results = check_results_new();
	g_autoptr(GError) error = NULL;
	owned(capture) capture = capture_new(&(struct capture_options){.overhead = DEFAULT_OVERHEAD,
								       .source = SOURCE_LOOK_AHEAD,
								       .no_breakpoints = true},
					     &error);

	if (!capture) {
		check_result_add(results, CHECK_BAD, "BPF", "%s", error->message);
		return results;
	}
	check_programs(results);
	check_samples(results);
	check_breakpoints(results, capture);
	check_probes(results, capture);
	return results;
}
