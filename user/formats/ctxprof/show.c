/* A contextual profile as the YAML that llvm-ctxprof-util writes and reads. */
#include <inttypes.h>
#include <string.h>

#include "formats/ctxprof/file.h"
#include "formats/ctxprof/ids.h"
#include "formats/reader.h"

#define ENTRY_INDENT 4
#define CALLEE_INDENT 6 /* A callee is indented by this much more than its caller. */

/*
 * Estimates the size of the indentation, which can make the text far larger than the file. It grows
 * with depth, and each call site without callees takes a line too.
 */
static uint64_t indentation_size(const GPtrArray *list, uint64_t indent)
{
	uint64_t size = 0;

	for (guint i = 0; i < ctxprof_length(list); i++) {
		const struct ctxprof_entry *entry = list->pdata[i];
		uint64_t idle_sites = i + 1 == list->len ? MIN(entry->callsite, UINT32_MAX) : 0;

		size = saturating_add(size, (3 + idle_sites) * (indent + strlen("- [ ]")));
		size = saturating_add(size,
				      indentation_size(entry->callees, indent + CALLEE_INDENT));
	}
	return size;
}

/*
 * Starts a line with `key` at column `indent`, after a dash for each of the `lists` that open
 * there.
 */
static void write_key(GString *out, int indent, int lists, const char *key)
{
	size_t start = out->len;

	g_string_set_size(out, start + indent);
	memset(out->str + start, ' ', indent);
	for (int i = 1; i <= lists; i++)
		out->str[out->len - 2 * i] = '-';
	g_string_append(out, key);
}

static void write_list(GString *out, int indent, const char *key, const GPtrArray *list,
		       bool has_roots);
static void write_callees(GString *out, int indent, const GPtrArray *callees);

static void write_entry(GString *out, int indent, int lists, const struct ctxprof_entry *entry,
			bool is_root)
{
	write_key(out, indent, lists, "Guid: ");
	g_string_append_printf(out, "%" PRIu64 "\n", entry->guid);
	if (is_root) {
		write_key(out, indent, 0, "TotalRootEntryCount: ");
		g_string_append_printf(out, "%" PRIu64 "\n", entry->root_entries);
	}
	write_key(out, indent, 0, "Counters: [");
	for (guint i = 0; i < entry->counters->len; i++)
		g_string_append_printf(out, "%s %" PRIu64, i ? "," : "",
				       g_array_index(entry->counters, uint64_t, i));
	g_string_append(out, " ]\n");
	write_list(out, indent, "Unhandled:\n", entry->unhandled, false);
	if (entry->callees) {
		write_key(out, indent, 0, "Callsites:\n");
		write_callees(out, indent + CALLEE_INDENT, entry->callees);
	}
}

/* Writes a list for each call site, up to the last one that has callees. */
static void write_callees(GString *out, int indent, const GPtrArray *callees)
{
	uint64_t next_site = 0;

	for (guint i = 0; i < callees->len; i++) {
		const struct ctxprof_entry *callee = callees->pdata[i];

		for (; next_site < callee->callsite; next_site++)
			write_key(out, indent - 2, 1, "[ ]\n");
		write_entry(out, indent, next_site == callee->callsite ? 2 : 1, callee, false);
		next_site = callee->callsite + 1;
	}
}

static void write_list(GString *out, int indent, const char *key, const GPtrArray *list,
		       bool has_roots)
{
	if (ctxprof_length(list))
		write_key(out, indent, 0, key);
	for (guint i = 0; i < ctxprof_length(list); i++)
		write_entry(out, indent + ENTRY_INDENT, 1, list->pdata[i], has_roots);
}

static bool show_ctxprof(const uint8_t *data, size_t size, GString *out, GError **error)
{
	owned(ctxprof_file) file = ctxprof_file_parse(data, size, error);

	if (!file ||
	    !reader_check_yaml_size(indentation_size(file->roots, ENTRY_INDENT), size, error))
		return false;
	if (ctxprof_length(file->roots) + ctxprof_length(file->flat) == 0)
		g_string_append(out, "{}\n");
	write_list(out, 0, "Contexts:\n", file->roots, true);
	write_list(out, 0, "FlatProfiles:\n", file->flat, false);
	return true;
}

static bool is_ctxprof(const uint8_t *data, size_t size)
{
	return size >= strlen(CTXPROF_MAGIC) &&
	       memcmp(data, CTXPROF_MAGIC, strlen(CTXPROF_MAGIC)) == 0;
}

const struct reader ctxprof_reader = {
	.name = "a contextual profile",
	.recognizes = is_ctxprof,
	.show = show_ctxprof,
};
