/*
 * Propeller's two files. cc_profile.txt lists each function's hot blocks in their new order, and
 * clang moves the other blocks to NAME.cold. ld_profile.txt is an order of symbols for lld.
 */
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "binary/dwarf/debug_info.h"
#include "flow/infer.h"
#include "formats/format.h"
#include "formats/layout/block_order.h"
#include "formats/layout/function_order.h"
#include "formats/layout/symbols.h"

#define COMPILER_FILE "cc_profile.txt"
#define LINKER_FILE "ld_profile.txt"

/* A function that is in the map, and that ran. */
struct candidate {
	const struct function *function;
	const struct mapped_function *mapped;
	GPtrArray *parts; /* Of struct function: itself, and what an earlier profile split off. */
	/* Its source file. NULL if no other function has its name, or if there is no debug info. */
	const char *source;
	bool is_ambiguous; /* The compiler would give its layout to another function that ran. */
};

struct exporter {
	struct flow *flow;
	struct symbols *symbols;
	struct function_order *order;
	GArray *candidates;
	GHashTable *parts; /* The set of all candidates' parts. */
	GHashTable *split; /* The set of functions that get a cold part. */
};

static void candidate_clear(void *data)
{
	g_ptr_array_unref(((struct candidate *)data)->parts);
}

static const char *name_of(const struct exporter *exporter, const struct candidate *candidate)
{
	return symbols_of(exporter->symbols, candidate->function)->pdata[0];
}

static bool have_same_ids(const struct mapped_function *a, const struct mapped_function *b)
{
	bool are_same = a->blocks->len == b->blocks->len;

	for (unsigned i = 0; are_same && i < a->blocks->len; i++)
		are_same = g_array_index(a->blocks, struct mapped_block, i).id ==
			   g_array_index(b->blocks, struct mapped_block, i).id;
	return are_same;
}

static void add_candidate(struct exporter *exporter, const struct mapped_function *mapped)
{
	struct binary *binary = flow_binary(exporter->flow);
	const struct function *function = binary_function_at(binary, mapped->address);
	g_autoptr(GPtrArray) parts = g_ptr_array_new();
	bool has_blocks = false;

	if (!function || function->address != mapped->address ||
	    symbols_of(exporter->symbols, function)->len == 0)
		return;
	array_for_each(const struct mapped_block, block, mapped->blocks) {
		const struct function *part = binary_function_at(binary, block->address);

		if (!part || block->size == 0 || g_hash_table_contains(exporter->parts, part) ||
		    (parts->len > 0 && parts->pdata[parts->len - 1] == part))
			continue;
		g_ptr_array_add(parts, (void *)part);
		has_blocks |= flow_source_of(exporter->flow, part) >= FLOW_SAMPLED;
	}
	if (!has_blocks)
		return;
	pointers_for_each(const struct function, part, parts) {
		g_hash_table_add(exporter->parts, (void *)part);
		function_order_join(exporter->order, part, function);
	}
	g_array_append_val(exporter->candidates,
			   ((struct candidate){function, mapped, .parts = g_ptr_array_ref(parts)}));
}

/* Functions that the linker folded share a layout, unless their blocks are numbered differently. */
static void find_candidates(struct exporter *exporter, GArray *map)
{
	const struct mapped_function *all = (void *)map->data;

	for (unsigned first = 0, end; first < map->len; first = end) {
		bool agree = true;

		for (end = first + 1; end < map->len && all[end].address == all[first].address;
		     end++)
			agree &= have_same_ids(&all[first], &all[end]);
		if (agree)
			add_candidate(exporter, &all[first]);
	}
}

/* As clang compares it: without a leading "./". NULL unless it can stand on a line as one word. */
static const char *source_of(struct debug_info *info, const struct function *function)
{
	const char *source = info ? debug_info_unit_name(info, function->address) : "";
	g_autofree char *printable = text_printable(source);

	if (strcmp(printable, source) != 0 || strchr(source, ' '))
		return NULL;
	while (g_str_has_prefix(source, "./"))
		source += 1 + strspn(source + 1, "/");
	return *source ? source : NULL;
}

/* A source file tells apart the candidates of one name. One without a source matches them all. */
static void mark_ambiguous(GPtrArray *namesakes)
{
	g_autoptr(GHashTable) by_source = g_hash_table_new(g_str_hash, g_str_equal);

	pointers_for_each(struct candidate, candidate, namesakes) {
		struct candidate *other =
			candidate->source ? g_hash_table_lookup(by_source, candidate->source)
					  : NULL;

		if (!candidate->source)
			candidate->is_ambiguous |= namesakes->len > 1;
		else if (other)
			candidate->is_ambiguous = other->is_ambiguous = true;
		else
			g_hash_table_insert(by_source, (char *)candidate->source, candidate);
	}
}

static void add_namesake(GHashTable *by_name, const char *name, struct candidate *candidate)
{
	GPtrArray *namesakes = g_hash_table_lookup(by_name, name);

	if (!namesakes) {
		namesakes = g_ptr_array_new();
		g_hash_table_insert(by_name, (char *)name, namesakes);
	}
	if (namesakes->len == 0 || namesakes->pdata[namesakes->len - 1] != candidate)
		g_ptr_array_add(namesakes, candidate);
}

/* Returns the debug info that holds the candidates' sources, or NULL. */
static struct debug_info *tell_namesakes_apart(struct exporter *exporter)
{
	g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
							      (GDestroyNotify)g_ptr_array_unref);

	/* The compiler matches a layout by any of a function's names. */
	array_for_each(struct candidate, candidate, exporter->candidates) {
		pointers_for_each(const char, name,
				  symbols_of(exporter->symbols, candidate->function)) {
			if (symbols_share(exporter->symbols, name))
				add_namesake(by_name, name, candidate);
		}
	}

	g_autoptr(GList) groups = g_hash_table_get_values(by_name);
	struct debug_info *info =
		groups ? debug_info_open(flow_binary(exporter->flow), NULL) : NULL;
	for (GList *group = groups; group; group = group->next) {
		pointers_for_each(struct candidate, candidate, (GPtrArray *)group->data)
			candidate->source = source_of(info, candidate->function);
		mark_ambiguous(group->data);
	}
	return info;
}

static struct function_flow *add_to_order(struct exporter *exporter,
					  const struct function *function)
{
	struct function_flow *counts = function_flow_new(exporter->flow, function);

	function_flow_infer(exporter->flow, counts, UNSEEN_IF_NEEDED);
	function_order_add(exporter->order, counts);
	return counts;
}

static void write_cluster(const struct exporter *exporter, const struct candidate *candidate,
			  GArray *ids, GString *out)
{
	if (candidate->source)
		g_string_append_printf(out, "m %s\n", candidate->source);
	g_string_append_c(out, 'f');
	pointers_for_each(const char, name, symbols_of(exporter->symbols, candidate->function))
		g_string_append_printf(out, " %s", name);
	g_string_append(out, "\nc");
	array_for_each(const uint32_t, id, ids)
		g_string_append_printf(out, " %u", *id);
	g_string_append_c(out, '\n');
}

static void lay_out(struct exporter *exporter, const struct candidate *candidate, GString *out)
{
	g_autoptr(GPtrArray) counts =
		g_ptr_array_new_with_free_func((GDestroyNotify)function_flow_free);

	pointers_for_each(const struct function, part, candidate->parts)
		g_ptr_array_add(counts, add_to_order(exporter, part));
	if (candidate->is_ambiguous)
		return;

	struct hot_blocks hot = order_hot_blocks(exporter->flow, candidate->mapped, counts);
	g_autoptr(GArray) ids = hot.ids;
	if (ids->len == 0)
		return;
	write_cluster(exporter, candidate, ids, out);
	function_order_resize(exporter->order, candidate->function, hot.size);
	if (ids->len < candidate->mapped->blocks->len)
		g_hash_table_add(exporter->split, (void *)candidate->function);
}

static const char *cure_for_namesakes(const struct debug_info *info)
{
	if (!info)
		return "build with -g, or with -funique-internal-linkage-names";
	/* Even with debug info, a source can be compiled twice, or have a space in its path. */
	return debug_info_fault(info) ?: "build with -funique-internal-linkage-names";
}

static void write_compiler_file(struct exporter *exporter, GString *out)
{
	owned(debug_info) info = tell_namesakes_apart(exporter);
	const struct candidate *example = NULL;
	unsigned ambiguous = 0;

	g_string_append(out, "v1\n");
	array_for_each(const struct candidate, candidate, exporter->candidates) {
		lay_out(exporter, candidate, out);
		ambiguous += candidate->is_ambiguous;
		example = candidate->is_ambiguous ? candidate : example;
	}
	if (example)
		log_warning(
			"the blocks of %s static function%s, such as %s, stay as they are, since "
			"nothing tells them from others of the same name; %s",
			format_count(ambiguous).text, plural(ambiguous), name_of(exporter, example),
			cure_for_namesakes(info));
}

/* Cold parts come right after the hot code, as they are likelier to run than the rest. */
static void write_linker_file(struct exporter *exporter, GString *out)
{
	g_autoptr(GHashTable) lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GString) cold_parts = g_string_new(NULL);

	pointers_for_each(const struct function, function, flow_functions(exporter->flow)) {
		if (!g_hash_table_contains(exporter->parts, function))
			function_flow_free(add_to_order(exporter, function));
	}

	g_autoptr(GPtrArray) functions = function_order_finish(exporter->order);
	pointers_for_each(const struct function, function, functions) {
		pointers_for_each(const char, name, symbols_of(exporter->symbols, function)) {
			append_line_once(out, lines, "%s", name);
			if (g_hash_table_contains(exporter->split, function))
				append_line_once(cold_parts, lines, "%s" COLD_SUFFIX, name);
		}
	}
	g_string_append(out, cold_parts->str);
}

static bool write_files(const struct export_job *job, GHashTable *files, GError **error)
{
	struct binary *binary = flow_binary(job->flow);
	g_autoptr(GArray) map = block_map_read(binary, error);
	owned(symbols) symbols = map ? symbols_new(binary, error) : NULL;

	if (!symbols || !flow_require_blocks(job->flow, error))
		return false;

	owned(function_order) order = function_order_new(job->flow);
	g_autoptr(GArray) candidates = array_new(struct candidate);
	g_autoptr(GHashTable) parts = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) split = g_hash_table_new(NULL, NULL);
	struct exporter exporter = {job->flow, symbols, order, candidates, parts, split};

	g_array_set_clear_func(candidates, candidate_clear);
	find_candidates(&exporter, map);
	if (candidates->len == 0)
		return fail(error,
			    "no function that ran is in the map of basic blocks of %s; compile all "
			    "of it with -fbasic-block-address-map, or use --format link-order",
			    binary_path(binary));
	write_compiler_file(&exporter, export_add_file(files, COMPILER_FILE));
	write_linker_file(&exporter, export_add_file(files, LINKER_FILE));
	return true;
}

/* With LTO, clang takes its own flag for this without a word, and does nothing. */
static void explain_use(G_GNUC_UNUSED const struct export_job *job, const char *path)
{
	g_autofree char *compiler_path = g_build_filename(path, COMPILER_FILE, NULL);
	g_autofree char *linker_path = g_build_filename(path, LINKER_FILE, NULL);
	g_autofree char *order = linker_option("--symbol-ordering-file=", linker_path);
	g_autofree char *for_lto = linker_option("--lto-basic-block-sections=", compiler_path);

	/* lld would warn of the cold part in each discarded copy of an inline function. */
	log_info("build again as before, with -fuse-ld=lld -Wl,--no-warn-symbol-ordering %s",
		 order);
	export_suggest("without LTO, add -ffunction-sections -fbasic-block-sections=list=",
		       compiler_path);
	log_info("with LTO, add %s", for_lto);
}

const struct format propeller_format = {
	.name = "propeller",
	.summary = "A directory with orders of blocks and functions, for clang and lld",
	.needs_binary = true,
	.write_files = write_files,
	.explain_use = explain_use,
};
