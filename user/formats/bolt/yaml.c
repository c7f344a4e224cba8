/* BOLT's YAML profile, which numbers blocks and so needs ours to be the same as BOLT's. */
#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "formats/bolt/bolt.h"
#include "formats/bolt/hashed_yaml.h"
#include "formats/bolt/tool.h"

/* Older versions reject these keys. Without the first, they number blocks in another order. */
#define FIRST_WITH_HEADER_KEYS 18
#define FIRST_WITH_EXTERN_KEY 21

/* A function that the file lists. */
struct listing {
	unsigned id;
	GArray *entries; /* The addresses of its entry blocks, which BOLT numbers from 0. */
};

static void free_listing(void *data)
{
	struct listing *listing = data;

	g_array_unref(listing->entries);
	g_free(listing);
}

static bool has_plain_name(const struct function *function)
{
	g_autofree char *printable = text_printable(function->name);

	return bolt_can_name(function) && strcmp(printable, function->name) == 0;
}

/*
 * Whether BOLT will surely find the same blocks as we do. It learns where a jump table ends from
 * the functions that use the next one, but it reads only functions that have a profile.
 */
static bool has_bolts_blocks(const struct flow *flow, const struct cfg *cfg)
{
	pointers_for_each(const struct function, neighbour, cfg->table_neighbours) {
		if (flow_source_of(flow, neighbour) == FLOW_UNSEEN)
			return false;
	}
	return !cfg->unproven;
}

/* Maps each function whose blocks are surely BOLT's to its struct listing. */
static GHashTable *list_functions(struct flow *flow)
{
	GHashTable *listings = g_hash_table_new_full(NULL, NULL, NULL, free_listing);
	GPtrArray *functions = flow_functions(flow);

	for (unsigned i = 0; i < functions->len; i++) {
		const struct function *function = functions->pdata[i];
		owned(cfg) cfg = cfg_build(flow_binary(flow), function);

		if (!has_plain_name(function) ||
		    (!has_bolts_blocks(flow, cfg) && !function->is_plt_stub))
			continue;

		struct listing *listing = g_new(struct listing, 1);
		*listing = (struct listing){g_hash_table_size(listings) + 1, array_new(uint64_t)};
		array_for_each(struct block, block, cfg->blocks) {
			if (block->is_entry)
				g_array_append_val(listing->entries, block->address);
		}
		g_hash_table_insert(listings, (void *)function, listing);
	}
	return listings;
}

static void append_count(GString *out, uint64_t count, uint64_t mispredicted)
{
	g_string_append_printf(out, "cnt: %" PRIu64, bolt_count(count));
	if (mispredicted)
		g_string_append_printf(out, ", mis: %" PRIu64, bolt_count(mispredicted));
	g_string_append(out, " }");
}

static void append_callee(GString *out, GHashTable *listings, const struct flow_call *call)
{
	const struct listing *callee = g_hash_table_lookup(listings, call->callee);
	uint64_t target = location_address(call->target);
	size_t rank = callee ? array_rank(callee->entries, target) : 0;
	bool is_known = rank && g_array_index(callee->entries, uint64_t, rank - 1) == target;

	g_string_append_printf(out, "fid: %u, ", is_known ? callee->id : 0);
	if (is_known && rank > 1)
		g_string_append_printf(out, "disc: %zu, ", rank - 1);
}

/* Writes the block's calls, which start at `*next`, and moves that past them. */
static void append_calls(GString *out, GHashTable *listings, const struct function_flow *counts,
			 const struct block *block, unsigned *next)
{
	unsigned first = *next;

	for (; *next < counts->calls->len; ++*next) {
		const struct flow_call *call =
			&g_array_index(counts->calls, struct flow_call, *next);

		if (call->site >= block->end)
			break;
		g_string_append_printf(out, "%s{ off: 0x%" PRIX64 ", ",
				       *next == first ? ", calls: [ " : ", ",
				       call->site - block->address);
		append_callee(out, listings, call);
		append_count(out, call->count, call->mispredicted);
	}
	if (*next > first)
		g_string_append(out, " ]");
}

static void append_successors(GString *out, const struct function_flow *counts,
			      const struct block *block)
{
	bool any = false;

	for (uint32_t i = block->first_edge; i < block->first_edge + block->edge_count; i++) {
		uint32_t successor = cfg_edge(counts->cfg, i)->to_block;

		if (successor == NO_BLOCK || !counts->edges[i].count)
			continue;
		g_string_append_printf(out, "%s{ bid: %" PRIu32 ", ", any ? ", " : ", succ: [ ",
				       successor);
		append_count(out, counts->edges[i].count, counts->edges[i].mispredicted);
		any = true;
	}
	if (any)
		g_string_append(out, " ]");
}

static void append_blocks(GString *out, GHashTable *listings, const struct function_flow *counts)
{
	g_autofree uint64_t *arrivals = function_flow_arrivals(counts);
	g_autoptr(GString) details = g_string_new(NULL);
	unsigned next_call = 0;
	bool any = false;

	for (uint32_t i = 0; i < counts->cfg->blocks->len; i++) {
		const struct block *block = cfg_block(counts->cfg, i);
		/*
		 * BOLT adds the incoming edges to the count of every block but the first, so leave
		 * them out.
		 */
		uint64_t count = i ? arrivals[i] : MAX(counts->block_counts[0], counts->entries);

		g_string_truncate(details, 0);
		if (count && (block->is_entry || block->is_landing_pad))
			g_string_append_printf(details, ", exec: %" PRIu64, bolt_count(count));
		append_calls(details, listings, counts, block, &next_call);
		append_successors(details, counts, block);
		if (details->len == 0)
			continue;
		g_string_append_printf(
			out, "%s      - { bid: %" PRIu32 ", insns: %" PRIu32 "%s }\n",
			any ? "" : "    blocks:\n", i, block->instruction_count, details->str);
		any = true;
	}
}

static void append_function(GString *out, GHashTable *listings, const struct function_flow *counts,
			    int version)
{
	const struct listing *listing = g_hash_table_lookup(listings, counts->function);
	bool has_blocks = !counts->function->is_plt_stub;

	g_string_append(out, "  - name: \"");
	bolt_append_name(out, counts->function, "\"\\");
	g_string_append_printf(out, "\"\n    fid: %u\n    hash: 0x0\n    exec: %" PRIu64 "\n",
			       listing->id, bolt_count(counts->entries));
	if (counts->external_entries && version >= FIRST_WITH_EXTERN_KEY)
		g_string_append_printf(out, "    extern: %" PRIu64 "\n",
				       bolt_count(counts->external_entries));
	g_string_append_printf(out, "    nblocks: %u\n", has_blocks ? counts->cfg->blocks->len : 0);
	if (has_blocks)
		append_blocks(out, listings, counts);
}

static void append_header(GString *out, const struct module *module)
{
	g_autofree char *file = g_path_get_basename(module->path);
	g_autofree char *printable = text_printable(file);
	g_autoptr(GString) name = g_string_new(printable);

	g_string_replace(name, "'", "''", 0);
	g_string_append_printf(out, "---\nheader:\n  profile-version: 1\n  binary-name: '%s'\n",
			       name->str);
	if (!g_str_has_prefix(module->id, "sha256-"))
		g_string_append_printf(out, "  binary-build-id: '%s'\n", module->id);
	g_string_append(out, "  profile-flags: [ lbr ]\n"
			     "  profile-origin: bpfprof\n"
			     "  dfs-order: false\n"
			     "  hash-func: xxh3\n"
			     "functions:\n");
}

/* `version` is that of the BOLT that is to read the file. */
static bool write_own_yaml(struct flow *flow, bool infers, int version, GString *out,
			   GError **error)
{
	g_autoptr(GHashTable) listings = list_functions(flow);
	GPtrArray *functions = flow_functions(flow);
	unsigned left_out = functions->len - g_hash_table_size(listings);

	if (left_out == functions->len)
		return fail(error, "no function that ran has blocks that are certain to be BOLT's; "
				   "use --format bolt");
	append_header(out, flow_module(flow));
	for (unsigned i = 0; i < functions->len; i++) {
		if (!g_hash_table_contains(listings, functions->pdata[i]))
			continue;

		owned(function_flow) counts = bolt_counts(flow, functions->pdata[i], infers);
		append_function(out, listings, counts, version);
	}
	g_string_append(out, "...\n");
	if (left_out)
		log_info("left out %s of %s functions, whose blocks may not be BOLT's; --hashes "
			 "keeps them",
			 format_count(left_out).text, format_count(functions->len).text);
	return true;
}

static bool write_yaml(const struct export_job *job, GString *out, GError **error)
{
	const struct bolt_settings *settings = job->settings;
	bool wants_hashes = settings->wants_hashes || settings->wants_pseudo_probes;
	int version = settings->version;

	if (!bolt_require_names(job->flow, error) || !flow_require_blocks(job->flow, error))
		return false;

	if (version < 0)
		return fail_usage(error, "--bolt-version takes a major version, such as 19");

	bool needs_tool = wants_hashes || settings->tool_path ||
			  (version && version < FIRST_WITH_HEADER_KEYS);
	owned(bolt_tool) tool = bolt_tool_new(settings->tool_path, needs_tool ? error : NULL);
	if (needs_tool && !tool)
		return false;
	version = version ?: tool ? bolt_tool_version(tool) : FIRST_WITH_EXTERN_KEY;
	if (!wants_hashes && version >= FIRST_WITH_HEADER_KEYS)
		return write_own_yaml(job->flow, !settings->skips_inference, version, out, error);
	if (bolt_tool_version(tool) != version)
		return fail(error,
			    "only BOLT %d itself can write this file, and %s is version %d; "
			    "name another with --bolt",
			    version, bolt_tool_path(tool), bolt_tool_version(tool));
	return bolt_write_hashed_yaml(tool, job->flow, settings, out, error);
}

static const struct format_flag flags[] = {
	{"hashes", FLAG_SWITCH, offsetof(struct bolt_settings, wants_hashes),
	 "Have llvm-bolt add hashes, so that the profile survives a rebuild", NULL},
	{"pseudo-probes", FLAG_SWITCH, offsetof(struct bolt_settings, wants_pseudo_probes),
	 "Have it add pseudo probes and inline trees too", NULL},
	{"bolt", FLAG_TEXT, offsetof(struct bolt_settings, tool_path), BOLT_PATH_HELP, "PATH"},
	{"bolt-version", FLAG_NUMBER, offsetof(struct bolt_settings, version),
	 "The BOLT that will read it (default: as that llvm-bolt says)", "N"},
	BOLT_NO_INFER_FLAG,
	{0},
};

const struct format bolt_yaml_format = {
	.name = "bolt-yaml",
	.summary = "YAML, for llvm-bolt -data",
	.flags = flags,
	.settings_size = sizeof(struct bolt_settings),
	.needs_binary = true,
	.write = write_yaml,
};
