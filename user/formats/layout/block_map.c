/*
 * The section is a list of functions. Numbers without a type are ULEB128.
 *
 *   function: u8 version, features (u8; from version 5, u16), [number of ranges], ranges
 *   range:    u64 address, number of blocks, blocks
 *   block:    id, gap after the previous block, [number of calls, a length for each], the rest of
 *             its length, flags, [u64 hash]
 *
 * The features say which of the bracketed fields are there. LLVM's llvm/Object/ELFTypes.h has them.
 */
#include "formats/layout/block_map.h"

#include "base/byte_cursor.h"
#include "binary/section_content.h"

#define SHT_LLVM_BB_ADDR_MAP 0x6fff4c0a

#define FIRST_VERSION 2
#define FIRST_WITH_WIDE_FEATURES 5
#define LAST_VERSION 5

enum feature {
	FEATURE_RANGES = 1 << 3,
	FEATURE_CALLS = 1 << 5,
	FEATURE_HASHES = 1 << 6,
	KNOWN_FEATURES = FEATURE_RANGES | FEATURE_CALLS | FEATURE_HASHES,
};

enum block_flag {
	BLOCK_IS_LANDING_PAD = 1 << 2,
	BLOCK_CAN_FALL_THROUGH = 1 << 3,
};

static uint64_t take_number(struct byte_cursor *bytes)
{
	return byte_cursor_leb128(bytes, false);
}

static struct mapped_block take_block(struct byte_cursor *bytes, unsigned features,
				      uint64_t previous_end)
{
	struct mapped_block block = {.id = take_number(bytes)};

	block.address = saturating_add(previous_end, take_number(bytes));
	for (uint64_t calls = features & FEATURE_CALLS ? take_number(bytes) : 0;
	     calls > 0 && !bytes->overrun; calls--)
		add_to(&block.size, take_number(bytes));
	add_to(&block.size, take_number(bytes));
	block.size = MIN(block.size, UINT64_MAX - block.address);

	uint64_t flags = take_number(bytes);
	block.is_landing_pad = flags & BLOCK_IS_LANDING_PAD;
	block.can_fall_through = flags & BLOCK_CAN_FALL_THROUGH;
	if (features & FEATURE_HASHES)
		byte_cursor_take(bytes, sizeof(uint64_t));
	return block;
}

static void take_range(struct byte_cursor *bytes, unsigned features, GArray *blocks)
{
	uint64_t end = byte_cursor_take(bytes, sizeof(uint64_t));

	for (uint64_t left = take_number(bytes); left > 0 && !bytes->overrun; left--) {
		struct mapped_block block = take_block(bytes, features, end);

		g_array_append_val(blocks, block);
		end = block.address + block.size;
	}
}

/* The compiler stops with an error if it is given an id twice. */
static bool has_repeated_id(GArray *blocks)
{
	g_autoptr(GHashTable) ids = g_hash_table_new(NULL, NULL);

	array_for_each(const struct mapped_block, block, blocks) {
		if (!g_hash_table_add(ids, GUINT_TO_POINTER(block->id)))
			return true;
	}
	return false;
}

static bool take_function(struct byte_cursor *bytes, GArray *functions, GError **error)
{
	unsigned version = byte_cursor_take(bytes, 1);
	unsigned features = byte_cursor_take(bytes, version >= FIRST_WITH_WIDE_FEATURES ? 2 : 1);
	g_autoptr(GArray) blocks = array_new(struct mapped_block);

	if (version < FIRST_VERSION || version > LAST_VERSION)
		return fail(error, "it has version %u; build with a clang from 19 to 22", version);
	if (features & ~KNOWN_FEATURES)
		return fail(error,
			    "it has the compiler's own counts, or lacks blocks; build without "
			    "-pgo-analysis-map and -basic-block-address-map-skip-bb-entries");
	for (uint64_t ranges = features & FEATURE_RANGES ? take_number(bytes) : 1;
	     ranges > 0 && !bytes->overrun; ranges--)
		take_range(bytes, features, blocks);
	if (bytes->overrun)
		return fail(error, "it is cut short; build the binary again");
	if (has_repeated_id(blocks))
		return fail(error, "two blocks of a function have one id; build the binary again");
	if (blocks->len == 0)
		return true;

	struct mapped_function function = {g_array_index(blocks, struct mapped_block, 0).address,
					   g_array_ref(blocks)};
	g_array_sort(blocks, compare_leading_keys);
	g_array_append_val(functions, function);
	return true;
}

static void clear_function(void *data)
{
	g_array_unref(((struct mapped_function *)data)->blocks);
}

GArray *block_map_parse(GBytes *section, GError **error)
{
	g_autoptr(GArray) functions = array_new(struct mapped_function);
	struct byte_cursor bytes = byte_cursor_of(section);

	g_array_set_clear_func(functions, clear_function);
	while (byte_cursor_left(&bytes) > 0) {
		if (!take_function(&bytes, functions, error))
			return NULL;
	}
	g_array_sort(functions, compare_leading_keys);
	return g_steal_pointer(&functions);
}

/* A linker may keep a section of the map for each section of code. They are appended. */
static bool append_sections(struct binary *binary, GByteArray *all, GError **error)
{
	GElf_Shdr header;

	sections_for_each(section, header, binary_elf(binary)) {
		if (header.sh_type != SHT_LLVM_BB_ADDR_MAP)
			continue;

		g_autoptr(GBytes) content =
			section_content(binary_fd(binary), binary_elf(binary), section, error);
		if (!content)
			return false;
		if (all->len + g_bytes_get_size(content) > MIN(binary_file_size(binary), G_MAXINT))
			return fail(error, "it is larger than its file, or than 2 GiB");
		g_byte_array_append(all, g_bytes_get_data(content, NULL),
				    g_bytes_get_size(content));
	}
	return true;
}

GArray *block_map_read(struct binary *binary, GError **error)
{
	struct binary *holder = section_of_type(binary_elf(binary), SHT_LLVM_BB_ADDR_MAP, NULL)
					? binary
					: binary_debug_file(binary) ?: binary;
	g_autoptr(GByteArray) all = g_byte_array_new();
	bool is_read = append_sections(holder, all, error);

	if (is_read && all->len == 0)
		return fail_null(error,
				 "%s has no map of its basic blocks; build it with clang "
				 "-fbasic-block-address-map, or with LTO link it with "
				 "-Wl,--lto-basic-block-address-map, and profile that",
				 binary_path(binary));

	g_autoptr(GBytes) bytes = g_bytes_new_static(all->data, all->len);
	GArray *functions = is_read ? block_map_parse(bytes, error) : NULL;
	if (!functions)
		g_prefix_error(error,
			       "cannot read the map of basic blocks in %s: ", binary_path(holder));
	return functions;
}
