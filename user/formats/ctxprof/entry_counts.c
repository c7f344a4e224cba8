#include "formats/ctxprof/entry_counts.h"

#include "base/log.h"
#include "binary/dwarf/debug_info.h"
#include "formats/llvm_names.h"

struct exporter {
	struct forest *forest;
	struct debug_info *info; /* NULL if the binary has none. */
	char *const *path_rules;
	GHashTable *guids; /* Maps a struct code to its GUID. */
	unsigned doubtful_guids;
};

static char *rewrite_path(const char *path, char *const *rules)
{
	for (; rules && *rules; rules++) {
		size_t length = strcspn(*rules, "=");

		if (strncmp(path, *rules, length) == 0)
			return g_strconcat(*rules + length + 1, path + length, NULL);
	}
	return g_strdup(path);
}

static uint64_t find_guid(struct exporter *exporter, const struct code *code)
{
	const struct function *function = code->function;
	struct debug_info *info = exporter->info;
	/*
	 * A GUID depends on the linkage in the source. The symbol does not show that after LTO,
	 * which makes external functions local and static ones global.
	 */
	bool is_static = (function->local_number || strstr(function->name, ".llvm.")) &&
			 !(info && debug_info_is_external(info, function->address));
	const char *source = info ? debug_info_unit_name(info, function->address) : "";

	if (!is_static || !*source) {
		exporter->doubtful_guids += !info && (is_static || function->is_unnamed);
		return llvm_guid(code->name);
	}

	g_autofree char *path = rewrite_path(source, exporter->path_rules);
	g_autofree char *identifier = g_strconcat(path, ";", code->name, NULL);

	return llvm_guid(identifier);
}

static uint64_t guid_of(struct exporter *exporter, const struct code *code)
{
	void *guid = g_hash_table_lookup(exporter->guids, code);

	if (!guid) {
		guid = GSIZE_TO_POINTER(find_guid(exporter, code));
		g_hash_table_insert(exporter->guids, (void *)code, guid);
	}
	return GPOINTER_TO_SIZE(guid);
}

static void export_activation(void *data, const struct activation *activation, struct slot slot)
{
	struct exporter *exporter = data;
	uint64_t entries = round_entries(activation->entries);

	activation_claim_entries(activation);
	slot = forest_add(exporter->forest, slot, guid_of(exporter, activation->code), &entries, 1);
	activation_for_each_child(child, activation) {
		slot.site = child->site ? child->site->site : NO_SITE;
		export_activation(exporter, child, slot);
	}
}

void forest_add_entry_counts(struct forest *forest, const struct activations *activations,
			     char *const *path_rules)
{
	struct binary *binary = flow_binary(activations->program->flow);
	owned(debug_info) info = debug_info_open(binary, NULL);
	g_autoptr(GHashTable) guids = g_hash_table_new(NULL, NULL);
	struct exporter exporter = {forest, info, path_rules, guids, 0};

	forest_export(activations, export_activation, &exporter);
	if (exporter.doubtful_guids)
		log_warning(
			"LLVM will not recognize %u static or unnamed functions, since %s has no "
			"debug info to name their source files; build it with -g",
			exporter.doubtful_guids, binary_path(binary));
	if (info && debug_info_fault(info))
		log_warning("LLVM may not recognize the static functions of %s: %s",
			    binary_path(binary), debug_info_fault(info));
}
