#include "formats/memprof/write.h"

#define CONTAINER_VERSION 12
#define VERSION 3
#define SUMMARY_FIELDS 6
#define COUNTERS_OFFSET_POSITION 32
#define BUILD_IDS_OFFSET_POSITION 48
#define VTABLES_OFFSET_POSITION 64
#define HEADER_WORDS 9

/* One function's allocations and calls, already encoded as in the file. */
struct record {
	uint64_t guid;
	GString *allocations, *calls;
	uint64_t allocation_count, call_count;
};

struct memprof_writer {
	GArray *frames;		   /* Of struct memprof_frame. */
	GString *frame_array;	   /* The same, as the file has them. */
	GString *stack_array;	   /* Of 32-bit words: a length, that many frames, and so on. */
	GHashTable *frame_numbers; /* By the frame's bytes. */
	GHashTable *records;	   /* By GUID. */
	/* Maps the frames of a call to how many of the outermost ones have it in their record. */
	GHashTable *calls;
};

static void put(GString *out, uint64_t value, unsigned bytes)
{
	value = GUINT64_TO_LE(value);
	g_string_append_len(out, (const char *)&value, bytes);
}

static void put_u64(GString *out, uint64_t value)
{
	put(out, value, sizeof(uint64_t));
}

static void put_zeros(GString *out, size_t words)
{
	while (words--)
		put_u64(out, 0);
}

static void put_string(GString *out, const GString *bytes)
{
	g_string_append_len(out, bytes->str, bytes->len);
}

/* Makes the word at `position` point to what comes next. */
static void point_here(GString *out, size_t position)
{
	uint64_t offset = GUINT64_TO_LE(out->len);

	memcpy(out->str + position, &offset, sizeof(offset));
}

static void record_free(void *data)
{
	struct record *record = data;

	g_string_free(record->allocations, TRUE);
	g_string_free(record->calls, TRUE);
	g_free(record);
}

static GHashTable *table_by_bytes(void)
{
	return g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
				     NULL);
}

struct memprof_writer *memprof_writer_new(void)
{
	const struct memprof_writer writer = {
		.frames = array_new(struct memprof_frame),
		.frame_array = g_string_new(NULL),
		.stack_array = g_string_new(NULL),
		.frame_numbers = table_by_bytes(),
		.records = g_hash_table_new_full(NULL, NULL, NULL, record_free),
		.calls = table_by_bytes(),
	};

	return g_memdup2(&writer, sizeof(writer));
}

void memprof_writer_free(struct memprof_writer *writer)
{
	g_array_unref(writer->frames);
	g_string_free(writer->frame_array, TRUE);
	g_string_free(writer->stack_array, TRUE);
	g_hash_table_unref(writer->frame_numbers);
	g_hash_table_unref(writer->records);
	g_hash_table_unref(writer->calls);
	g_free(writer);
}

uint32_t memprof_writer_add_frame(struct memprof_writer *writer, const struct memprof_frame *frame)
{
	GString *array = writer->frame_array;
	size_t start = array->len;
	void *number;

	put_u64(array, frame->function);
	put(array, frame->line_offset, sizeof(uint32_t));
	put(array, frame->column, sizeof(uint32_t));
	put(array, frame->is_inline, 1);

	g_autoptr(GBytes) key = g_bytes_new(array->str + start, array->len - start);
	if (g_hash_table_lookup_extended(writer->frame_numbers, key, NULL, &number)) {
		g_string_truncate(array, start);
		return GPOINTER_TO_UINT(number);
	}
	g_hash_table_insert(writer->frame_numbers, g_steal_pointer(&key),
			    GUINT_TO_POINTER(writer->frames->len));
	g_array_append_vals(writer->frames, frame, 1);
	return writer->frames->len - 1;
}

static const struct memprof_frame *frame_of(const struct memprof_writer *writer, uint32_t number)
{
	return &g_array_index(writer->frames, struct memprof_frame, number);
}

static struct record *record_of(struct memprof_writer *writer, uint32_t frame)
{
	uint64_t guid = frame_of(writer, frame)->function;
	struct record *record = g_hash_table_lookup(writer->records, GSIZE_TO_POINTER(guid));

	if (!record) {
		record = g_new(struct record, 1);
		*record = (struct record){guid, g_string_new(NULL), g_string_new(NULL), 0, 0};
		g_hash_table_insert(writer->records, GSIZE_TO_POINTER(guid), record);
	}
	return record;
}

static uint32_t add_stack(struct memprof_writer *writer, const uint32_t *stack, size_t count)
{
	uint32_t index = writer->stack_array->len / sizeof(uint32_t);

	put(writer->stack_array, count, sizeof(uint32_t));
	for (size_t i = 0; i < count; i++)
		put(writer->stack_array, stack[i], sizeof(uint32_t));
	return index;
}

/*
 * Counts the leading frames that belong to one machine frame: the inlined functions, and the one
 * that holds them.
 */
static size_t chain_length(const struct memprof_writer *writer, const uint32_t *stack, size_t count)
{
	size_t length = 1;

	while (length < count && frame_of(writer, stack[length - 1])->is_inline)
		length++;
	return length;
}

/*
 * Lists a call in the record of each function in its chain of inlined frames. ThinLTO needs these
 * to tell the callers of one `new` apart.
 */
static void add_call(struct memprof_writer *writer, const uint32_t *chain, size_t length,
		     size_t first_caller)
{
	g_autoptr(GBytes) key = g_bytes_new(chain, length * sizeof(*chain));
	size_t added = GPOINTER_TO_SIZE(g_hash_table_lookup(writer->calls, key));

	if (first_caller + added >= length)
		return;
	g_hash_table_insert(writer->calls, g_steal_pointer(&key),
			    GSIZE_TO_POINTER(length - first_caller));

	uint32_t index = add_stack(writer, chain, length);

	for (size_t i = first_caller; i < length - added; i++) {
		struct record *record = record_of(writer, chain[i]);

		put(record->calls, index, sizeof(uint32_t));
		record->call_count++;
	}
}

void memprof_writer_add_allocation(struct memprof_writer *writer, const uint32_t *stack,
				   size_t count, const struct memprof_block *block)
{
	uint32_t index = add_stack(writer, stack, count);

	/*
	 * clang may look for the allocation in any function that it was inlined into, so each gets
	 * a copy.
	 */
	for (size_t i = 0, length = chain_length(writer, stack, count); i < length; i++) {
		struct record *record = record_of(writer, stack[i]);

		put(record->allocations, index, sizeof(uint32_t));
		put(record->allocations, block->count, sizeof(uint32_t));
		put_u64(record->allocations, block->bytes);
		put_u64(record->allocations, block->lifetime_ms);
		put_u64(record->allocations, block->density);
		record->allocation_count++;
	}
	for (size_t start = 0, length; start < count; start += length) {
		length = chain_length(writer, stack + start, count - start);
		add_call(writer, stack + start, length, start == 0);
	}
}

static void put_record(GString *out, const struct record *record)
{
	put_u64(out, record->guid);
	put_u64(out, MEMPROF_KEY_SIZE);
	put_u64(out, 2 * sizeof(uint64_t) + record->allocations->len + record->calls->len);
	put_u64(out, record->guid);
	put_u64(out, record->allocation_count);
	put_string(out, record->allocations);
	put_u64(out, record->call_count);
	put_string(out, record->calls);
}

static int compare_records(const void *a, const void *b)
{
	return compare_numbers(((const struct record *)a)->guid, ((const struct record *)b)->guid);
}

/*
 * Writes the buckets of a hash table and then its index, and stores the index's offset at
 * `pointer`.
 */
static void put_records(GString *out, GHashTable *by_guid, size_t pointer)
{
	size_t count = g_hash_table_size(by_guid), bucket_count = 1UL << g_bit_storage(count);
	g_autoptr(GList) records = g_list_sort(g_hash_table_get_values(by_guid), compare_records);
	g_autofree GList **buckets = g_new0(GList *, bucket_count);
	g_autoptr(GString) index = g_string_new(NULL);

	for (GList *item = records; item; item = item->next) {
		GList **bucket = &buckets[((struct record *)item->data)->guid % bucket_count];

		*bucket = g_list_prepend(*bucket, item->data);
	}
	for (size_t i = 0; i < bucket_count; i++) {
		g_autoptr(GList) bucket = buckets[i];

		put_u64(index, bucket ? out->len : 0);
		if (bucket)
			put(out, g_list_length(bucket), sizeof(uint16_t));
		for (GList *item = bucket; item; item = item->next)
			put_record(out, item->data);
	}
	put(out, 0, -out->len % sizeof(uint64_t));
	point_here(out, pointer);
	put_u64(out, bucket_count);
	put_u64(out, count);
	put_string(out, index);
}

static void put_section(GString *out, const struct memprof_writer *writer)
{
	static const enum memprof_field schema[] = {MEMPROF_AllocCount, MEMPROF_TotalSize,
						    MEMPROF_TotalLifetime,
						    MEMPROF_TotalLifetimeAccessDensity};

	put_u64(out, VERSION);

	size_t offsets = out->len;

	put_zeros(out, 3);
	put_u64(out, G_N_ELEMENTS(schema));
	for (size_t i = 0; i < G_N_ELEMENTS(schema); i++)
		put_u64(out, schema[i]);
	put_string(out, writer->frame_array);
	point_here(out, offsets);
	put_string(out, writer->stack_array);
	point_here(out, offsets + sizeof(uint64_t));
	put_records(out, writer->records, offsets + 2 * sizeof(uint64_t));
}

/*
 * The file is LLVM's indexed instrumentation profile, in which all parts but MemProf's are empty.
 */
void memprof_writer_finish(const struct memprof_writer *writer, GString *out)
{
	g_assert(out->len == 0);
	put_u64(out, MEMPROF_INDEXED_MAGIC);
	put_u64(out, CONTAINER_VERSION | MEMPROF_PRESENT);
	put_zeros(out, HEADER_WORDS - 2);
	put_u64(out, SUMMARY_FIELDS);
	put_zeros(out, 1 + SUMMARY_FIELDS);

	point_here(out, COUNTERS_OFFSET_POSITION);
	put_u64(out, 1); /* The table of functions has one bucket, which is empty. */
	put_zeros(out, 2);
	point_here(out, MEMPROF_OFFSET_POSITION);
	put_section(out, writer);
	point_here(out, BUILD_IDS_OFFSET_POSITION);
	put_u64(out, 0);
	point_here(out, VTABLES_OFFSET_POSITION);
	put_u64(out, 0);
}
