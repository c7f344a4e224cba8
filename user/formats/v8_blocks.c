/* The report and the log of V8's basic-block profiler, for any native function. */
#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"
#include "formats/format.h"

struct settings {
	char *function_glob;
	gboolean wants_disassembly, wants_coverage;
};

#define FUNCTION_FLAG                                                                              \
	{                                                                                          \
		"function", FLAG_TEXT, offsetof(struct settings, function_glob),                   \
			"Only the functions that match, mangled or not", "GLOB"                    \
	}

static const struct format_flag report_flags[] = {
	FUNCTION_FLAG,
	{"disassemble", FLAG_SWITCH, offsetof(struct settings, wants_disassembly),
	 "Add each block's addresses, successors and instructions", NULL},
	{"coverage", FLAG_SWITCH, offsetof(struct settings, wants_coverage),
	 "Write only whether each block ran; needs --exact=edges", NULL},
	{0},
};

static const struct format_flag log_flags[] = {FUNCTION_FLAG, {0}};

typedef void function_writer(GString *out, const struct export_job *job, const char *name,
			     const struct function_flow *counts);

static bool is_chosen(const struct settings *settings, const struct function *function)
{
	return settings->function_glob
		       ? text_symbol_matches((const char *[]){settings->function_glob, NULL},
					     function->name)
		       : !function->is_plt_stub;
}

/*
 * V8's tools merge functions of the same name, and split lines at tabs and commas. So a repeated
 * name gets its address, and those characters are replaced.
 */
static char *unique_name(const struct function *function, GHashTable *uses)
{
	char *name = g_strdelimit(text_printable(function->name), ",", '_');
	unsigned use = GPOINTER_TO_UINT(g_hash_table_lookup(uses, name)) + 1;

	g_hash_table_replace(uses, name, GUINT_TO_POINTER(use));
	return use == 1 ? g_strdup(name) : g_strdup_printf("%s@%" PRIx64, name, function->address);
}

/*
 * Writes the chosen functions that have block counts, which must be exact if `wants_exact` is set.
 * Returns how many it wrote.
 */
static unsigned write_functions(const struct export_job *job, bool wants_exact,
				function_writer *write, GString *out)
{
	struct flow *flow = job->flow;
	g_autoptr(GHashTable) uses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	GArray *functions = binary_functions(flow_binary(flow));
	unsigned written = 0;

	array_for_each(struct function, function, functions) {
		g_autofree char *name = unique_name(function, uses);

		if (!(wants_exact ? flow_has_exact_blocks(flow, function)
				  : flow_source_of(flow, function) >= FLOW_SAMPLED) ||
		    !is_chosen(job->settings, function))
			continue;

		owned(function_flow) counts = function_flow_new(flow, function);
		size_t length = out->len;

		write(out, job, name, counts);
		written += out->len > length;
	}
	return written;
}

static bool write_counted_functions(const struct export_job *job, function_writer *write,
				    GString *out, GError **error)
{
	const struct settings *settings = job->settings;

	return flow_require_blocks(job->flow, error) &&
	       (write_functions(job, false, write, out) ||
		fail(error,
		     "no function that matches %s has block counts; "
		     "`bpfprof report` lists the functions that ran",
		     settings->function_glob ?: "*"));
}

static int compare_hotness(const void *a, const void *b, void *data)
{
	const uint64_t *counts = data;

	return compare_numbers(counts[*(const uint32_t *)b], counts[*(const uint32_t *)a]);
}

static void write_schedule(GString *out, const char *name, const struct function_flow *counts)
{
	const struct cfg *cfg = counts->cfg;

	g_string_append_printf(out, "schedule for %s (B0 entered %" PRIu64 " times)\n", name,
			       counts->block_counts[0]);
	for (guint i = 0; i < cfg->blocks->len; i++) {
		const struct block *block = &g_array_index(cfg->blocks, struct block, i);

		g_string_append_printf(out, "B%u %" PRIx64 "-%" PRIx64, i, block->address,
				       block->end);
		for (uint32_t e = block->first_edge; e < block->first_edge + block->edge_count;
		     e++) {
			const struct edge *edge = &g_array_index(cfg->edges, struct edge, e);

			g_string_append(out, e == block->first_edge ? " -> " : ", ");
			if (edge->to_block == NO_BLOCK)
				g_string_append_printf(out, "%" PRIx64, edge->to);
			else
				g_string_append_printf(out, "B%u", edge->to_block);
			g_string_append_printf(out, " (%" PRIu64 ")", counts->edges[e].count);
		}
		g_string_append_c(out, '\n');
	}
	g_string_append_c(out, '\n');
}

static void write_code(GString *out, struct binary *binary, const struct cfg *cfg)
{
	for (guint i = 0; i < cfg->blocks->len; i++) {
		const struct block *block = &g_array_index(cfg->blocks, struct block, i);
		const struct instruction *first = &g_array_index(
			cfg->instructions, struct instruction, block->first_instruction);

		g_string_append_printf(out, "-- B%u start --\n", i);
		for (uint32_t n = 0; n < block->instruction_count; n++) {
			g_autofree char *text = instruction_text(binary, first[n].address);

			g_string_append_printf(out, "%8" PRIx64 "  %s\n", first[n].address, text);
		}
	}
	g_string_append_c(out, '\n');
}

/* The numbers of the blocks that ran, in order. */
static GArray *executed_blocks(const struct function_flow *counts)
{
	GArray *blocks = array_new(uint32_t);

	for (uint32_t i = 0; i < counts->cfg->blocks->len; i++)
		if (counts->block_counts[i])
			g_array_append_val(blocks, i);
	return blocks;
}

static void write_report(GString *out, const struct export_job *job, const char *name,
			 const struct function_flow *counts)
{
	const struct settings *settings = job->settings;
	g_autoptr(GArray) blocks = executed_blocks(counts);

	if (blocks->len == 0)
		return;
	if (settings->wants_disassembly)
		write_schedule(out, name, counts);
	g_string_append_printf(out, "block counts for %s:\n", name);
	/* The sort is stable, so equal counts stay in order. */
	g_array_sort_with_data(blocks, compare_hotness, counts->block_counts);
	array_for_each(uint32_t, block, blocks)
		g_string_append_printf(out, "block B%u : %" PRIu64 "\n", *block,
				       counts->block_counts[*block]);
	g_string_append_c(out, '\n');
	if (settings->wants_disassembly)
		write_code(out, flow_binary(job->flow), counts->cfg);
}

static void write_bitmap(GString *out, const struct export_job *job G_GNUC_UNUSED, const char *name,
			 const struct function_flow *counts)
{
	g_string_append_printf(out, "%s\t", name);
	for (guint i = 0; i < counts->cfg->blocks->len; i++)
		g_string_append_c(out, counts->block_counts[i] ? '1' : '0');
	g_string_append_c(out, '\n');
}

static bool write_v8_blocks(const struct export_job *job, GString *out, GError **error)
{
	const struct settings *settings = job->settings;

	if (settings->wants_coverage && settings->wants_disassembly)
		return fail_usage(error,
				  "--coverage has no room for code; leave out --disassemble");
	if (settings->wants_coverage)
		return write_functions(job, true, write_bitmap, out) ||
		       fail(error,
			    "no function%s has exact block counts, and a block that samples missed "
			    "may still have run; capture with --exact=edges",
			    settings->function_glob ? " that matches" : "");
	g_string_append(out, "---- Start Profiling Data ----\n");
	if (!write_counted_functions(job, write_report, out, error))
		return false;
	g_string_append(out, "---- End Profiling Data ----\n");
	return true;
}

/*
 * V8 logs a hash of its compiler's graph, a positive 32-bit integer. A hash of the machine code
 * takes its place.
 */
static uint32_t code_hash(struct binary *binary, const struct function *function)
{
	const uint8_t *code = binary_bytes(binary, function->address, function->size);
	g_autofree char *digest =
		g_compute_checksum_for_data(G_CHECKSUM_SHA256, code, code ? function->size : 0);

	digest[8] = '\0';
	return g_ascii_strtoull(digest, NULL, 16) >> 1;
}

static void log_block(GString *out, const char *name, uint32_t id, uint64_t count)
{
	if (count)
		g_string_append_printf(out, "block\t%s\t%u\t%" PRIu64 "\n", name, id, count);
}

/*
 * V8 takes the count of a branch's successor for the count of the edge. That is wrong if the
 * successor has other predecessors or is in another function, so such an edge is logged as an extra
 * block, numbered after the real ones.
 */
static void log_branches(GString *out, const char *name, const struct function_flow *counts)
{
	const struct cfg *cfg = counts->cfg;
	const struct edge *edges = (void *)cfg->edges->data;
	g_autofree uint32_t *ways_in = g_new0(uint32_t, cfg->blocks->len);
	g_autoptr(GString) hints = g_string_new(NULL);
	uint32_t spare_id = cfg->blocks->len;

	for (guint i = 0; i < cfg->blocks->len; i++)
		ways_in[i] = g_array_index(cfg->blocks, struct block, i).is_entry ||
			     g_array_index(cfg->blocks, struct block, i).is_landing_pad;
	array_for_each(struct edge, edge, cfg->edges)
		if (edge->to_block != NO_BLOCK)
			ways_in[edge->to_block]++;
	array_for_each(struct block, block, cfg->blocks) {
		uint32_t first = block->first_edge, ids[2];

		if (block->edge_count != 2 || edges[first].kind == EDGE_JUMP_TABLE)
			continue;
		for (uint32_t e = first; e < first + 2; e++) {
			uint32_t id = edges[e].to_block;

			if (id == NO_BLOCK || ways_in[id] > 1) {
				id = spare_id++;
				log_block(out, name, id, counts->edges[e].count);
			}
			ids[e != first ? edges[first].kind == EDGE_TAKEN
				       : edges[first].kind != EDGE_TAKEN] = id;
		}
		g_string_append_printf(hints, "block_hint\t%s\t%u\t%u\n", name, ids[0], ids[1]);
	}
	g_string_append(out, hints->str);
}

static void write_log(GString *out, const struct export_job *job, const char *name,
		      const struct function_flow *counts)
{
	g_autoptr(GArray) blocks = executed_blocks(counts);

	if (blocks->len == 0)
		return;
	array_for_each(uint32_t, block, blocks)
		log_block(out, name, *block, counts->block_counts[*block]);
	log_branches(out, name, counts);
	g_string_append_printf(out, "builtin_hash\t%s\t%u\n", name,
			       code_hash(flow_binary(job->flow), counts->function));
}

static bool write_v8_log(const struct export_job *job, GString *out, GError **error)
{
	return write_counted_functions(job, write_log, out, error);
}

const struct format v8_blocks_format = {
	.name = "v8-blocks",
	.summary = "Counts by basic block, laid out like V8's --turbo-profiling report",
	.flags = report_flags,
	.settings_size = sizeof(struct settings),
	.needs_binary = true,
	.write = write_v8_blocks,
};

const struct format v8_log_format = {
	.name = "v8-log",
	.summary = "Blocks and branches as in V8's builtins log, for get_hints.py",
	.flags = log_flags,
	.settings_size = sizeof(struct settings),
	.needs_binary = true,
	.write = write_v8_log,
};
