#include <inttypes.h>

#include "formats/ctxprof/bitstream.h"
#include "formats/ctxprof/file.h"
#include "formats/ctxprof/ids.h"

#define SEEN(record) (1U << CTXPROF_RECORD_##record)

/* An entry while its block is being read. */
struct draft {
	struct ctxprof_entry *entry;
	enum ctxprof_block kind;
	unsigned seen; /* A bit for each kind of record that it has had. */
};

static const char *kind_name(enum ctxprof_block kind)
{
	return kind == CTXPROF_ROOT ? "root" : kind == CTXPROF_NODE ? "callee" : "flat profile";
}

static bool sort_entries(GPtrArray *list, enum ctxprof_block kind, GError **error)
{
	if (!list)
		return true;
	g_ptr_array_sort(list, ctxprof_compare_entries);
	for (guint i = 1; i < list->len; i++) {
		const struct ctxprof_entry *entry = list->pdata[i];

		if (ctxprof_compare_entries(&list->pdata[i - 1], &list->pdata[i]) == 0)
			return fail(error, "two %ss%s have the GUID %" PRIu64, kind_name(kind),
				    kind == CTXPROF_NODE ? " of one call site" : "", entry->guid);
	}
	return true;
}

static bool take_number(GArray *operands, const char *what, uint64_t *number, GError **error)
{
	if (operands->len != 1)
		return fail(error, "the record of a %s has %u values instead of one", what,
			    operands->len);
	*number = g_array_index(operands, uint64_t, 0);
	return true;
}

static bool take_record(struct draft *draft, uint64_t code, GArray *operands, GError **error)
{
	struct ctxprof_entry *entry = draft->entry;
	const char *kind = kind_name(draft->kind);

	/* Unknown records are skipped, as LLVM does, because later versions may add some. */
	if (code < CTXPROF_RECORD_GUID || code > CTXPROF_RECORD_ROOT_ENTRIES)
		return true;
	if (draft->seen & 1U << code)
		return fail(error, "a %s has record %" PRIu64 " twice", kind, code);
	draft->seen |= 1U << code;
	switch (code) {
	case CTXPROF_RECORD_GUID:
		return take_number(operands, "GUID", &entry->guid, error);
	case CTXPROF_RECORD_CALLSITE:
		if (draft->kind != CTXPROF_NODE)
			return fail(error, "a %s has a call-site index", kind);
		return take_number(operands, "call-site index", &entry->callsite, error);
	case CTXPROF_RECORD_ROOT_ENTRIES:
		if (draft->kind != CTXPROF_ROOT)
			return fail(error, "a %s has a total root entry count", kind);
		return take_number(operands, "total root entry count", &entry->root_entries, error);
	default:
		entry->counters = g_array_copy(operands);
		return operands->len || fail(error, "a %s has an empty list of counters", kind);
	}
}

static bool require_parts(const struct draft *draft, GError **error)
{
	const char *missing = NULL;

	if (!(draft->seen & SEEN(GUID)))
		missing = "GUID";
	else if (!(draft->seen & SEEN(COUNTERS)))
		missing = "counters";
	else if (draft->kind == CTXPROF_NODE && !(draft->seen & SEEN(CALLSITE)))
		missing = "call-site index";
	else if (draft->kind == CTXPROF_ROOT && !(draft->seen & SEEN(ROOT_ENTRIES)))
		missing = "total root entry count";
	else if (draft->kind == CTXPROF_ROOT && !draft->entry->unhandled)
		missing = "list of unhandled functions";
	return !missing || fail(error, "a %s has no %s", kind_name(draft->kind), missing);
}

static bool refuse_item(const struct bitstream_item *item, const char *expected, GError **error)
{
	return fail(error, "%s %" PRIu64 " stands where a %s belongs",
		    item->kind == BITSTREAM_BLOCK ? "block" : "record", item->code, expected);
}

static bool read_list(struct bitstream_reader *reader, enum ctxprof_block kind, GPtrArray **list,
		      GArray *operands, GError **error);

static bool read_entry(struct bitstream_reader *reader, enum ctxprof_block kind, unsigned depth,
		       GPtrArray **list, GArray *operands, GError **error)
{
	struct ctxprof_entry *entry = ctxprof_add_entry(list);
	struct draft draft = {entry, kind, 0};
	struct bitstream_item item;
	bool ok = true;

	if (depth > CTXPROF_MAX_DEPTH)
		return fail(error, "its contexts nest more than %d deep", CTXPROF_MAX_DEPTH);
	while (ok && bitstream_read_item(reader, &item, operands, error)) {
		if (item.kind == BITSTREAM_END)
			return require_parts(&draft, error) &&
			       sort_entries(entry->callees, CTXPROF_NODE, error);
		/* LLVM would silently drop everything after such a record. */
		if (item.kind == BITSTREAM_RECORD && require_parts(&draft, NULL))
			ok = fail(error, "a %s has record %" PRIu64 " after all that it needs",
				  kind_name(kind), item.code);
		else if (item.kind == BITSTREAM_RECORD)
			ok = take_record(&draft, item.code, operands, error);
		else if (item.code == CTXPROF_UNHANDLED && kind == CTXPROF_ROOT &&
			 !entry->unhandled)
			ok = read_list(&item.content, CTXPROF_FLAT, &entry->unhandled, operands,
				       error);
		else if (item.code == CTXPROF_NODE && kind != CTXPROF_FLAT)
			ok = require_parts(&draft, error) &&
			     read_entry(&item.content, CTXPROF_NODE, depth + 1, &entry->callees,
					operands, error);
		else
			ok = fail(error, "a %s holds a stray block %" PRIu64, kind_name(kind),
				  item.code);
	}
	return false;
}

static bool read_list(struct bitstream_reader *reader, enum ctxprof_block kind, GPtrArray **list,
		      GArray *operands, GError **error)
{
	struct bitstream_item item;

	ctxprof_make_list(list);
	while (bitstream_read_item(reader, &item, operands, error)) {
		if (item.kind == BITSTREAM_END)
			return sort_entries(*list, kind, error);
		if (item.kind != BITSTREAM_BLOCK || item.code != kind)
			return refuse_item(&item, kind_name(kind), error);
		if (!read_entry(&item.content, kind, 1, list, operands, error))
			return false;
	}
	return false;
}

static bool read_sections(struct bitstream_reader *reader, struct ctxprof_file *file,
			  GArray *operands, GError **error)
{
	struct bitstream_item item;

	while (bitstream_read_item(reader, &item, operands, error)) {
		if (item.kind == BITSTREAM_END)
			return true;
		if (item.kind != BITSTREAM_BLOCK ||
		    (item.code != CTXPROF_CONTEXTS && item.code != CTXPROF_FLAT_PROFILES))
			return refuse_item(&item, "section", error);

		bool has_roots = item.code == CTXPROF_CONTEXTS;
		GPtrArray **list = has_roots ? &file->roots : &file->flat;

		if (*list)
			return fail(error, "it has two sections of %s",
				    has_roots ? "contexts" : "flat profiles");
		if (!read_list(&item.content, has_roots ? CTXPROF_ROOT : CTXPROF_FLAT, list,
			       operands, error))
			return false;
	}
	return false;
}

static bool expect(struct bitstream_reader *reader, struct bitstream_item *item, GArray *operands,
		   enum bitstream_item_kind kind, uint64_t code, const char *what, GError **error)
{
	return bitstream_read_item(reader, item, operands, error) &&
	       ((item->kind == kind && item->code == code) || fail(error, "it has no %s", what));
}

struct ctxprof_file *ctxprof_file_parse(const uint8_t *data, size_t size, GError **error)
{
	owned(ctxprof_file) file = g_new0(struct ctxprof_file, 1);
	g_autoptr(GArray) operands = array_new(uint64_t);
	struct bitstream_reader top = bitstream_reader_start(data, size);
	struct bitstream_item item, metadata;
	uint64_t version = 0;

	if (!expect(&top, &item, operands, BITSTREAM_BLOCK, CTXPROF_BLOCK_INFO, "BLOCKINFO block",
		    error) ||
	    !expect(&top, &metadata, operands, BITSTREAM_BLOCK, CTXPROF_METADATA, "metadata block",
		    error) ||
	    !expect(&metadata.content, &item, operands, BITSTREAM_RECORD, CTXPROF_RECORD_VERSION,
		    "version record", error) ||
	    !take_number(operands, "version", &version, error))
		return NULL;
	if (version > CTXPROF_VERSION)
		return fail_null(error,
				 "its version, %" PRIu64 ", is newer than %d; update bpfprof",
				 version, CTXPROF_VERSION);
	return read_sections(&metadata.content, file, operands, error) ? g_steal_pointer(&file)
								       : NULL;
}
