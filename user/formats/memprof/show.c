#include "formats/memprof/show.h"

#include <inttypes.h>

#include "formats/memprof/read.h"
#include "formats/reader.h"

#define YAML_BYTES_PER_FRAME 100
#define LEAST_STACK_SIZE 4

static const struct {
	const char *name;
	unsigned size;
} fields[MEMPROF_LAST_FIELD + 1] = {
#define MEMPROF_FIELD(id, name, size) [id] = {#name, size},
#include "formats/memprof/fields.def"
#undef MEMPROF_FIELD
};

struct printer {
	const struct memprof_file *file;
	size_t file_size;
	GHashTable *names;
	GArray *frames;
	uint64_t frames_taken;
	GString *out; /* NULL in the first pass, which finds faults before any text is built. */
};

G_GNUC_PRINTF(2, 3) static void print(struct printer *printer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (printer->out)
		g_string_append_vprintf(printer->out, format, arguments);
	va_end(arguments);
}

static void end_line(struct printer *printer, uint64_t guid)
{
	const char *name =
		printer->names ? g_hash_table_lookup(printer->names, GSIZE_TO_POINTER(guid)) : NULL;

	print(printer, "%s%s\n", name ? " # " : "", name ?: "");
}

static bool print_stack(struct printer *printer, struct byte_cursor *record, const char *key,
			GError **error)
{
	if (!memprof_file_take_stack(printer->file, record, printer->frames, error))
		return false;
	print(printer, "      - %s:%s\n", key, printer->frames->len ? "" : " [ ]");
	if (!printer->out) {
		printer->frames_taken += printer->frames->len;
		return reader_check_yaml_size(printer->frames_taken * YAML_BYTES_PER_FRAME,
					      printer->file_size, error);
	}
	array_for_each(struct memprof_frame, frame, printer->frames) {
		print(printer,
		      "          - { Function: 0x%" PRIx64
		      ", LineOffset: %u, Column: %u, IsInlineFrame: %s }",
		      frame->function, frame->line_offset, frame->column,
		      frame->is_inline ? "true" : "false");
		end_line(printer, frame->function);
	}
	return true;
}

static bool print_allocations(struct printer *printer, struct byte_cursor *record, GError **error)
{
	const struct memprof_file *file = printer->file;
	uint64_t count;

	if (!memprof_take_count(record, LEAST_STACK_SIZE, "allocation sites", &count, error))
		return false;
	if (count)
		print(printer, "    AllocSites:\n");
	while (count--) {
		if (!print_stack(printer, record, "Callstack", error))
			return false;
		print(printer, "        MemInfoBlock:%s\n", file->schema_size ? "" : " { }");
		for (const uint8_t *id = file->schema; id < file->schema + file->schema_size; id++)
			print(printer, "          %s: %" PRIu64 "\n", fields[*id].name,
			      byte_cursor_take(record, fields[*id].size));
	}
	return true;
}

static bool print_callees(struct printer *printer, struct byte_cursor *record, GError **error)
{
	uint64_t count;

	if (!memprof_take_count(record, sizeof(uint64_t), "callees", &count, error))
		return false;
	for (uint64_t i = 0; i < count; i++)
		print(printer, "%s 0x%" PRIx64 "%s", i ? "," : "        CalleeGuids: [",
		      byte_cursor_take(record, sizeof(uint64_t)), i + 1 == count ? " ]\n" : "");
	return true;
}

static bool print_call_sites(struct printer *printer, struct byte_cursor *record, GError **error)
{
	uint64_t count;

	if (!memprof_take_count(record, LEAST_STACK_SIZE, "call sites", &count, error))
		return false;
	if (count)
		print(printer, "    CallSites:\n");
	while (count--)
		if (!print_stack(printer, record, "Frames", error) ||
		    (printer->file->version >= 4 && !print_callees(printer, record, error)))
			return false;
	return true;
}

static bool print_file(struct printer *printer, GError **error)
{
	const struct memprof_file *file = printer->file;

	print(printer, "---\n# MemProf version %" PRIu64 "\n", file->version);
	if (file->has_data_accesses)
		print(printer, "# Its profile of accesses to static data is not shown.\n");
	print(printer, "HeapProfileRecords:%s\n", file->records->len ? "" : " [ ]");
	array_for_each(struct memprof_item, item, file->records) {
		struct byte_cursor record = item->data;

		print(printer, "  - GUID: 0x%" PRIx64, item->key);
		end_line(printer, item->key);
		if (!print_allocations(printer, &record, error) ||
		    !print_call_sites(printer, &record, error))
			return false;
	}
	print(printer, "...\n");
	return true;
}

bool memprof_show(const uint8_t *data, size_t size, GHashTable *names, GString *out, GError **error)
{
	owned(memprof_file) file = memprof_file_parse(data, size, error);
	g_autoptr(GArray) frames = array_new(struct memprof_frame);
	struct printer printer = {
		.file = file, .file_size = size, .names = names, .frames = frames};

	if (!file || !print_file(&printer, error))
		return false;
	printer.out = out;
	return print_file(&printer, error);
}

static bool show_memprof(const uint8_t *data, size_t size, GString *out, GError **error)
{
	return memprof_show(data, size, NULL, out, error);
}

static bool is_memprof(const uint8_t *data, size_t size)
{
	struct byte_cursor cursor = {.data = data, .size = size};
	uint64_t magic = byte_cursor_take(&cursor, sizeof(magic));

	return magic == MEMPROF_INDEXED_MAGIC || magic == MEMPROF_RAW_MAGIC;
}

const struct reader memprof_reader = {
	.name = "a MemProf profile",
	.recognizes = is_memprof,
	.show = show_memprof,
};
