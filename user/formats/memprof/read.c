#include "formats/memprof/read.h"

#include <inttypes.h>
#include <string.h>

#define FIRST_CONTAINER_VERSION 8
#define LAST_CONTAINER_VERSION 13
#define LAST_VERSION 4
/* Version 0 has no version word: it starts with an offset, which is at least this. */
#define LEAST_OFFSET 24
#define FRAME_SIZE 17

/* The table of stacks leaves out the size of each key, which the other tables state. */
enum key_sizes {
	KEY_SIZES_STATED,
	KEY_SIZES_IMPLIED
};

static uint64_t take_u64(struct byte_cursor *cursor)
{
	return byte_cursor_take(cursor, sizeof(uint64_t));
}

static uint32_t take_u32(struct byte_cursor *cursor)
{
	return byte_cursor_take(cursor, sizeof(uint32_t));
}

static bool require_complete(const struct byte_cursor *cursor, const char *what, GError **error)
{
	return !cursor->overrun || fail(error, "%s is cut short, or out of place", what);
}

bool memprof_take_count(struct byte_cursor *cursor, unsigned least_size, const char *things,
			uint64_t *count, GError **error)
{
	*count = take_u64(cursor);
	if (cursor->overrun)
		return fail(error, "it is cut short before a count of %s", things);
	return *count <= byte_cursor_left(cursor) / least_size ||
	       fail(error, "it claims %" PRIu64 " %s, more than there is room for", *count, things);
}

/*
 * `room` is how many bytes of the file no item has used yet. It stops a damaged file from making
 * many buckets of the same bytes.
 */
static bool read_bucket(struct byte_cursor bucket, enum key_sizes key_sizes, GArray *items,
			uint64_t *room, GError **error)
{
	uint64_t start = bucket.position;

	for (uint64_t left = byte_cursor_take(&bucket, sizeof(uint16_t)); left; left--) {
		uint64_t hash = take_u64(&bucket);
		uint64_t key_size =
			key_sizes == KEY_SIZES_STATED ? take_u64(&bucket) : MEMPROF_KEY_SIZE;
		uint64_t data_size = take_u64(&bucket);
		struct memprof_item item = {.key = take_u64(&bucket)};

		item.data = byte_cursor_slice(&bucket, data_size);
		if (bucket.overrun)
			break;
		if (key_size != MEMPROF_KEY_SIZE || hash != item.key)
			return fail(error, "an item of a hash table has a damaged key");
		g_array_append_val(items, item);
	}
	if (!require_complete(&bucket, "a bucket of a hash table", error))
		return false;
	if (bucket.position - start > *room)
		return fail(error, "the buckets of a hash table overlap");
	*room -= bucket.position - start;
	return true;
}

static bool read_table(struct byte_cursor table, enum key_sizes key_sizes, GArray *items,
		       GError **error)
{
	uint64_t buckets, room = table.size;

	if (!memprof_take_count(&table, sizeof(uint64_t), "buckets", &buckets, error))
		return false;
	if (buckets == 0 || buckets & (buckets - 1))
		return fail(error, "a hash table has %" PRIu64 " buckets, which is no power of two",
			    buckets);

	uint64_t stated_items = take_u64(&table);

	for (uint64_t bucket = 0; bucket < buckets; bucket++) {
		uint64_t offset = take_u64(&table);
		guint first = items->len;

		if (offset &&
		    !read_bucket(byte_cursor_at(&table, offset), key_sizes, items, &room, error))
			return false;
		for (guint i = first; i < items->len; i++)
			if (g_array_index(items, struct memprof_item, i).key % buckets != bucket)
				return fail(error,
					    "an item of a hash table is in the wrong bucket");
	}
	if (!require_complete(&table, "a hash table", error))
		return false;
	if (stated_items != items->len)
		return fail(error, "a hash table claims %" PRIu64 " items, but has %u",
			    stated_items, items->len);
	g_array_sort(items, compare_leading_keys);
	for (guint i = 1; i < items->len; i++) {
		const struct memprof_item *item = &g_array_index(items, struct memprof_item, i);

		if (item->key == item[-1].key)
			return fail(error, "a hash table has the key 0x%" PRIx64 " twice",
				    item->key);
	}
	return true;
}

static bool read_schema(struct memprof_file *file, struct byte_cursor *header, GError **error)
{
	uint64_t count;

	if (!memprof_take_count(header, sizeof(uint64_t), "fields in its schema", &count, error))
		return false;
	while (count--) {
		uint64_t id = take_u64(header);

		if (id == 0 || id > MEMPROF_LAST_FIELD)
			return fail(error, "its schema has the unknown field %" PRIu64, id);
		if (memchr(file->schema, (int)id, file->schema_size))
			return fail(error, "its schema has field %" PRIu64 " twice", id);
		file->schema[file->schema_size++] = id;
	}
	return true;
}

/* Versions 0 to 2 keep frames in a hash table, and version 2 its stacks too. */
static bool read_hashed_layout(struct memprof_file *file, struct byte_cursor *header,
			       GError **error)
{
	struct byte_cursor records = byte_cursor_at(header, take_u64(header));

	take_u64(header); /* Where the frames' buckets start. */

	struct byte_cursor frames = byte_cursor_at(header, take_u64(header));

	if (file->version == 2) {
		take_u64(header);
		if (!read_table(byte_cursor_at(header, take_u64(header)), KEY_SIZES_IMPLIED,
				file->stacks, error))
			return false;
	}
	return read_schema(file, header, error) &&
	       read_table(frames, KEY_SIZES_STATED, file->frames, error) &&
	       read_table(records, KEY_SIZES_STATED, file->records, error);
}

static bool read_linear_layout(struct memprof_file *file, struct byte_cursor *header,
			       GError **error)
{
	uint64_t stacks_offset = take_u64(header);
	uint64_t records_offset = take_u64(header);
	struct byte_cursor records = byte_cursor_at(header, take_u64(header));

	if (file->version == 4) {
		file->has_data_accesses = take_u64(header) != 0;
		/* This skips the summary. */
		byte_cursor_slice(header, take_u32(header) * sizeof(uint64_t));
	}
	if (!read_schema(file, header, error))
		return false;
	file->frame_array = byte_cursor_slice(header, stacks_offset - header->position);
	file->stack_array = byte_cursor_slice(header, records_offset - stacks_offset);
	return require_complete(header, "the array of frames or of stacks", error) &&
	       read_table(records, KEY_SIZES_STATED, file->records, error);
}

static bool find_section(struct byte_cursor *cursor, GError **error)
{
	if (take_u64(cursor) == MEMPROF_RAW_MAGIC)
		return fail(error, "it is a raw profile; index it with "
				   "`llvm-profdata merge --profiled-binary BINARY`");

	uint64_t version_word = take_u64(cursor);
	uint32_t version = version_word;

	if (!require_complete(cursor, "its header", error))
		return false;
	if (!(version_word & MEMPROF_PRESENT) || version < FIRST_CONTAINER_VERSION)
		return fail(error, "it has no heap data; `llvm-profdata show` prints its counters");
	if (version > LAST_CONTAINER_VERSION)
		return fail(error, "its container's version, %u, is newer than %d; update bpfprof",
			    version, LAST_CONTAINER_VERSION);
	*cursor = byte_cursor_at(cursor, MEMPROF_OFFSET_POSITION);

	uint64_t offset = take_u64(cursor);

	if (!cursor->overrun)
		*cursor = byte_cursor_at(cursor, offset);
	return require_complete(cursor, "its header", error);
}

struct memprof_file *memprof_file_parse(const uint8_t *data, size_t size, GError **error)
{
	owned(memprof_file) file = g_new0(struct memprof_file, 1);
	struct byte_cursor header = {.data = data, .size = size};

	file->records = array_new(struct memprof_item);
	file->frames = array_new(struct memprof_item);
	file->stacks = array_new(struct memprof_item);
	if (!find_section(&header, error))
		return NULL;
	file->version = take_u64(&header);
	if (file->version >= LEAST_OFFSET) {
		file->version = 0;
		header.position -= sizeof(uint64_t);
	} else if (file->version > LAST_VERSION) {
		return fail_null(error,
				 "its version, %" PRIu64 ", is newer than %d; update bpfprof",
				 file->version, LAST_VERSION);
	}
	if (!(file->version < 3 ? read_hashed_layout : read_linear_layout)(file, &header, error))
		return NULL;
	return g_steal_pointer(&file);
}

void memprof_file_free(struct memprof_file *file)
{
	g_array_unref(file->records);
	g_array_unref(file->frames);
	g_array_unref(file->stacks);
	g_free(file);
}

/* Returns the item's data, or a cursor with `overrun` set if there is no such item. */
static struct byte_cursor look_up(GArray *items, uint64_t key)
{
	size_t rank = array_rank(items, key);

	if (rank && g_array_index(items, struct memprof_item, rank - 1).key == key)
		return g_array_index(items, struct memprof_item, rank - 1).data;
	return (struct byte_cursor){.overrun = true};
}

static bool add_frame(struct byte_cursor cursor, GArray *frames, GError **error)
{
	struct memprof_frame frame;

	frame.function = take_u64(&cursor);
	frame.line_offset = take_u32(&cursor);
	frame.column = take_u32(&cursor);
	frame.is_inline = byte_cursor_take(&cursor, 1);
	g_array_append_val(frames, frame);
	return !cursor.overrun || fail(error, "a stack names a frame that the file lacks");
}

static bool add_hashed_frames(const struct memprof_file *file, struct byte_cursor ids,
			      GArray *frames, GError **error)
{
	if (ids.overrun)
		return fail(error, "a record names a stack that the file lacks");
	while (byte_cursor_left(&ids) >= sizeof(uint64_t))
		if (!add_frame(look_up(file->frames, take_u64(&ids)), frames, error))
			return false;
	return true;
}

/*
 * Stacks share their outer frames: an element -k says that the stack continues k elements further
 * on.
 */
static bool add_linear_frames(const struct memprof_file *file, uint64_t index, GArray *frames,
			      GError **error)
{
	struct byte_cursor stack = byte_cursor_at(&file->stack_array, index * sizeof(uint32_t));

	for (uint32_t left = take_u32(&stack); left; left--) {
		uint32_t element = take_u32(&stack);

		if ((int32_t)element < 0) {
			byte_cursor_slice(&stack, (uint32_t)(-element - 1) * sizeof(uint32_t));
			element = take_u32(&stack);
		}
		if (stack.overrun)
			break;
		if (!add_frame(byte_cursor_at(&file->frame_array, (uint64_t)element * FRAME_SIZE),
			       frames, error))
			return false;
	}
	return !stack.overrun || fail(error, "a stack runs out of the array of stacks");
}

bool memprof_file_take_stack(const struct memprof_file *file, struct byte_cursor *record,
			     GArray *frames, GError **error)
{
	uint64_t count;

	g_array_set_size(frames, 0);
	if (file->version < 2)
		return memprof_take_count(record, sizeof(uint64_t), "frames", &count, error) &&
		       add_hashed_frames(file, byte_cursor_slice(record, count * sizeof(uint64_t)),
					 frames, error);

	uint64_t reference = file->version == 2 ? take_u64(record) : take_u32(record);

	if (!require_complete(record, "a record", error))
		return false;
	if (file->version == 2)
		return add_hashed_frames(file, look_up(file->stacks, reference), frames, error);
	return add_linear_frames(file, reference, frames, error);
}
