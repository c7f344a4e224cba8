/*
 * The list replaces ThinLTO's own choice of what to import into the root's module. So it also names
 * the functions that have no context: those that were inlined, and those that no stack caught.
 */
#include "formats/ctxprof/workload.h"

#include <jansson.h>

#include "base/log.h"
#include "base/units.h"
#include "binary/dwarf/debug_info.h"

struct lister {
	const struct activations *activations;
	struct debug_info *info; /* NULL if the binary has none. */
	GHashTable *roots;	 /* From a name to a set of struct code. */
};

static void add_tree(GHashTable *codes, const struct activation *activation)
{
	g_hash_table_add(codes, activation->code);
	activation_for_each_child(child, activation)
		add_tree(codes, child);
}

static void add_root(const struct lister *lister, const struct activation *root)
{
	GHashTable *codes = g_hash_table_lookup(lister->roots, root->code->name);

	if (!codes) {
		codes = g_hash_table_new(NULL, NULL);
		g_hash_table_insert(lister->roots, root->code->name, codes);
	}
	add_tree(codes, root);
}

/*
 * Adds the callees that no stack sample caught. An indirect target is added only if it has no
 * context at all, because otherwise it may belong to another root.
 */
static void add_unsampled_callees(struct program *program, GHashTable *codes)
{
	GList *waiting = g_hash_table_get_keys(codes);

	while (waiting) {
		const struct code *code = waiting->data;

		waiting = g_list_delete_link(waiting, waiting);
		array_for_each(const struct code_call, call, code->calls) {
			struct code *callee =
				call->count > 0 ? program_code(program, call->callee) : NULL;

			if (callee && (call->insn->target || !callee->contexts) &&
			    g_hash_table_add(codes, callee))
				waiting = g_list_prepend(waiting, callee);
		}
	}
}

static void add_names(const struct lister *lister, const struct code *code, GHashTable *names)
{
	const struct source_frame *frames;

	if (!code->function->is_unnamed)
		g_hash_table_add(names, code->name);
	if (!lister->info)
		return;
	array_for_each(const struct insn, insn, code->insns) {
		size_t depth =
			insn->count ? debug_info_frames(lister->info, insn->address, &frames) : 0;

		for (size_t i = 1; i < depth; i++)
			g_hash_table_add(names, (char *)frames[i].function);
	}
}

static json_t *list_names(const struct lister *lister, const char *root)
{
	GHashTable *codes = g_hash_table_lookup(lister->roots, root);
	g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
	json_t *list = json_array();
	GHashTableIter iterator;
	void *code;

	if (lister->activations->is_sampled)
		add_unsampled_callees(lister->activations->program, codes);
	g_hash_table_iter_init(&iterator, codes);
	while (g_hash_table_iter_next(&iterator, &code, NULL))
		add_names(lister, code, names);
	g_hash_table_remove(names, root);
	g_hash_table_remove(names, "");

	g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(names), (GCompareFunc)strcmp);

	/* Jansson leaves out a name that is not UTF-8, which LLVM could not read either. */
	for (const GList *name = sorted; name; name = name->next)
		json_array_append_new(list, json_string(name->data));
	return list;
}

static int append_json(const char *text, size_t size, void *out)
{
	g_string_append_len(out, text, size);
	return 0;
}

void workload_write(const struct activations *activations, GString *out)
{
	owned(debug_info) info = debug_info_open(flow_binary(activations->program->flow), NULL);
	g_autoptr(GHashTable) roots = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
							    (GDestroyNotify)g_hash_table_unref);
	struct lister lister = {activations, info, roots};
	json_auto_t *workloads = json_object();
	size_t listed = 0;

	pointers_for_each(const struct activation, activation, activations->all) {
		if (activation_is_root(activation))
			add_root(&lister, activation);
	}

	g_autoptr(GList) names = g_hash_table_get_keys(roots);

	for (const GList *name = names; name; name = name->next) {
		json_t *list = list_names(&lister, name->data);

		listed += json_array_size(list);
		json_object_set_new(workloads, name->data, list);
	}
	json_dump_callback(workloads, append_json, out,
			   JSON_INDENT(2) | JSON_SORT_KEYS | JSON_ENSURE_ASCII);
	g_string_append_c(out, '\n');
	log_info("%zu root%s with %s function%s to import", json_object_size(workloads),
		 plural(json_object_size(workloads)), format_count(listed).text, plural(listed));
	if (!info)
		log_warning(
			"the binary has no debug info, so the functions that were inlined are not "
			"listed, and ThinLTO will no longer import them; build it with -g");
}
