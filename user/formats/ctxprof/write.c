#include "formats/ctxprof/bitstream.h"
#include "formats/ctxprof/file.h"
#include "formats/ctxprof/ids.h"

static void write_number(struct bitstream_writer *writer, enum ctxprof_record code, uint64_t number)
{
	bitstream_write_record(writer, code, &number, 1);
}

static void write_section(struct bitstream_writer *writer, enum ctxprof_block id,
			  enum ctxprof_block kind, GPtrArray *list);

static void write_entries(struct bitstream_writer *writer, enum ctxprof_block kind, GPtrArray *list)
{
	if (!list)
		return;
	g_ptr_array_sort(list, ctxprof_compare_entries);
	pointers_for_each(struct ctxprof_entry, entry, list) {
		size_t block = bitstream_begin_block(writer, kind);

		write_number(writer, CTXPROF_RECORD_GUID, entry->guid);
		if (kind == CTXPROF_ROOT)
			write_number(writer, CTXPROF_RECORD_ROOT_ENTRIES, entry->root_entries);
		if (kind == CTXPROF_NODE)
			write_number(writer, CTXPROF_RECORD_CALLSITE, entry->callsite);
		bitstream_write_record(writer, CTXPROF_RECORD_COUNTERS,
				       (void *)entry->counters->data, entry->counters->len);
		if (kind == CTXPROF_ROOT)
			write_section(writer, CTXPROF_UNHANDLED, CTXPROF_FLAT, entry->unhandled);
		write_entries(writer, CTXPROF_NODE, entry->callees);
		bitstream_end_block(writer, block);
	}
}

static void write_section(struct bitstream_writer *writer, enum ctxprof_block id,
			  enum ctxprof_block kind, GPtrArray *list)
{
	size_t block = bitstream_begin_block(writer, id);

	write_entries(writer, kind, list);
	bitstream_end_block(writer, block);
}

void ctxprof_file_write(struct ctxprof_file *file, GString *out)
{
	struct bitstream_writer writer = bitstream_writer_start(out, CTXPROF_MAGIC);

	bitstream_end_block(&writer, bitstream_begin_block(&writer, CTXPROF_BLOCK_INFO));

	size_t metadata = bitstream_begin_block(&writer, CTXPROF_METADATA);

	write_number(&writer, CTXPROF_RECORD_VERSION, CTXPROF_VERSION);
	if (file->roots)
		write_section(&writer, CTXPROF_CONTEXTS, CTXPROF_ROOT, file->roots);
	if (file->flat)
		write_section(&writer, CTXPROF_FLAT_PROFILES, CTXPROF_FLAT, file->flat);
	bitstream_end_block(&writer, metadata);
}
