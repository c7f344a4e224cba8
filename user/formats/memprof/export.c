/*
 * Exports a profile's heap sites as LLVM's MemProf, from which clang marks each `new` as cold or
 * not.
 */
#include <inttypes.h>

#include "base/log.h"
#include "formats/memprof/density.h"
#include "formats/memprof/frames.h"
#include "formats/memprof/show.h"
#include "formats/stacks/stacks.h"
#include "report/figure.h"

#define US_PER_MS 1000
#define MS_PER_SECOND 1000
/* By default, clang takes blocks for cold only if they live this long on average. */
#define DEFAULT_COLD_SECONDS 200
#define LIFETIME_FLAG "-mllvm -memprof-ave-lifetime-cold-threshold"

struct exporter {
	const struct export_job *job;
	const struct estimator *estimator;
	struct symbolizer *symbolizer;
	struct memprof_writer *writer;
	struct memprof_frames *frames;
	/*
	 * Maps a stack, as GBytes, to the sum of its heap sites. Several sites can have one stack,
	 * as the calls of an unrolled loop do.
	 */
	GTree *sums;
	uint64_t left_out_bytes, bytes;
	/* Idle blocks are hardly accessed. They are cold if they also live long enough. */
	uint64_t idle_stacks, cold_stacks;
	uint64_t longest_idle_seconds;
};

static void add_site(struct exporter *exporter, const struct heap_site *site,
		     const struct context_node *node)
{
	g_autoptr(GArray) stack = array_new(uint32_t);
	struct stack_frame callers[MAX_STACK_FRAMES];
	size_t count = node ? context_callers(exporter->job->profile, node, callers) : 0;

	exporter->bytes = saturating_add(exporter->bytes, site->bytes);
	memprof_frames_append(exporter->frames, site->at, stack);
	if (stack->len == 0) {
		exporter->left_out_bytes = saturating_add(exporter->left_out_bytes, site->bytes);
		return;
	}
	for (size_t i = 0; i < count; i++) {
		if (!callers[i].is_whole_function)
			memprof_frames_append(exporter->frames, callers[i].at, stack);
	}

	g_autoptr(GBytes) key = g_bytes_new(stack->data, stack->len * sizeof(uint32_t));
	struct heap_site *sum = g_tree_lookup(exporter->sums, key);

	if (!sum) {
		sum = g_new0(struct heap_site, 1);
		g_tree_insert(exporter->sums, g_steal_pointer(&key), sum);
	}
	heap_site_add(sum, site);
}

static gboolean write_stack(void *stack, void *value, void *data)
{
	struct exporter *exporter = data;
	const struct heap_site *sum = value;
	double density = memprof_density(exporter->estimator, sum);
	uint32_t count = MIN(sum->blocks, UINT32_MAX);
	/*
	 * If the count does not fit in 32 bits, the sums shrink with it, because clang uses their
	 * averages.
	 */
	double kept = ratio(count, sum->blocks);
	const struct memprof_block block = {
		.count = count,
		.bytes = saturating_round(kept * sum->bytes),
		.lifetime_ms = saturating_round(kept * sum->lifetime_us / US_PER_MS),
		.density = saturating_round(density * count),
	};
	uint64_t seconds = block.lifetime_ms / count / MS_PER_SECOND;

	memprof_writer_add_allocation(exporter->writer, g_bytes_get_data(stack, NULL),
				      g_bytes_get_size(stack) / sizeof(uint32_t), &block);
	if (density < MEMPROF_COLD_BELOW && seconds > 0) {
		exporter->idle_stacks++;
		exporter->cold_stacks += seconds >= DEFAULT_COLD_SECONDS;
		exporter->longest_idle_seconds = MAX(exporter->longest_idle_seconds, seconds);
	}
	return FALSE;
}

static void tell_outcome(const struct exporter *exporter)
{
	uint64_t stacks = g_tree_nnodes(exporter->sums);
	g_autofree char *coverage =
		profile_describe_coverage(exporter->job->profile, TOTAL_HEAP_CPU_NS);

	if (coverage)
		log_warning("the %s, and no block is known to have outlived that", coverage);
	if (exporter->left_out_bytes)
		log_info("left out %s of the bytes, which code without debug info allocated",
			 share_text(ratio(exporter->left_out_bytes, exporter->bytes)).text);
	if (exporter->frames->saw_gcc_cpp)
		log_info("GCC counts some lines differently; give clang 22 "
			 "-mllvm -memprof-salvage-stale-profile, or profile a build by clang");
	if (exporter->job->profile->totals[TOTAL_INSTRUCTIONS] == 0)
		log_warning("nothing is cold, since only look-ahead sees accesses and the profile "
			    "has none; capture a busy target without --exact");
	else
		log_info("%s of %s stack%s proved long-lived and nearly untouched",
			 format_count(exporter->idle_stacks).text, format_count(stacks).text,
			 plural(stacks));
	if (exporter->idle_stacks > 0 && exporter->cold_stacks == 0)
		log_warning("none of them lived the %d s that clang asks of cold blocks; record "
			    "them for longer, or compile with " LIFETIME_FLAG "=%" PRIu64,
			    DEFAULT_COLD_SECONDS, MAX(exporter->longest_idle_seconds / 2, 1));
}

static bool require_stacks(const struct exporter *exporter, GError **error)
{
	const char *fault = symbolizer_fault(exporter->symbolizer);

	if (fault)
		return fail(error, "%s", fault);
	if (g_tree_nnodes(exporter->sums) > 0)
		return true;
	if (exporter->frames->saw_line_tables_only)
		return fail(error,
			    "the debug info does not say where functions are declared; build "
			    "with -g, or with -gline-tables-only -fdebug-info-for-profiling");
	return fail(error,
		    "nothing was allocated by code that has debug info%s; `bpfprof report` "
		    "shows what allocated",
		    exporter->job->module_glob ? " and matches --module" : "");
}

static bool write_indexed(struct exporter *exporter, GString *out, GError **error)
{
	const struct profile *profile = exporter->job->profile;
	owned(context_tree) tree = context_tree_new(profile, NULL);

	table_for_each(const struct heap_site, site, &profile->heap_sites) {
		if (site->blocks > 0 && export_includes(exporter->job, site->at))
			add_site(exporter, site, context_tree_find(tree, site->context));
	}
	if (!require_stacks(exporter, error))
		return false;
	g_tree_foreach(exporter->sums, write_stack, exporter);
	memprof_writer_finish(exporter->writer, out);
	tell_outcome(exporter);
	return true;
}

static int compare_stacks(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
	return g_bytes_compare(a, b);
}

static bool export_heap(const struct export_job *job, bool as_yaml, GString *out, GError **error)
{
	if (job->profile->heap_sites.rows->len == 0)
		return fail(error, "the profile has no allocations; capture with --heap");

	owned(symbolizer) symbolizer = symbolizer_new(job, error);
	owned(memprof_writer) writer = memprof_writer_new();
	owned(memprof_frames) frames = memprof_frames_new(symbolizer, writer);
	g_autoptr(GTree) sums =
		g_tree_new_full(compare_stacks, NULL, (GDestroyNotify)g_bytes_unref, g_free);
	g_autoptr(GString) indexed = g_string_new(NULL);
	owned(estimator) estimator = estimator_new(job->profile);
	struct exporter exporter = {job, estimator, symbolizer, writer, frames, .sums = sums};

	if (!symbolizer || !write_indexed(&exporter, as_yaml ? indexed : out, error))
		return false;
	return !as_yaml ||
	       memprof_show((const uint8_t *)indexed->str, indexed->len, frames->names, out, error);
}

static bool write_memprof(const struct export_job *job, GString *out, GError **error)
{
	return export_heap(job, false, out, error);
}

static bool write_memprof_yaml(const struct export_job *job, GString *out, GError **error)
{
	return export_heap(job, true, out, error);
}

const struct format memprof_format = {
	.name = "memprof",
	.summary = "Allocations, for clang -fmemory-profile-use",
	.write = write_memprof,
};

const struct format memprof_yaml_format = {
	.name = "memprof-yaml",
	.summary = "The same as text, for people and llvm-profdata merge",
	.write = write_memprof_yaml,
};
