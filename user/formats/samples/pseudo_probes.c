/*
 * The two sections, as LLVM 16 and later write them. Unmarked numbers are ULEB128.
 *
 *   .pseudo_probe_desc := { u64 GUID, u64 checksum, length, name }*
 *   .pseudo_probe      := scope*
 *   scope              := u64 GUID, probe count, inlined count, probe*, { call number, scope }*
 *   probe              := number, u8 flags, (signed offset | u64 GUID), [discriminator]
 *
 * An offset counts from the probe before it, or else from the symbol whose name has the outermost
 * scope's GUID. If the symbol has another name, a sentinel probe comes first and gives its GUID.
 */
#include "formats/samples/pseudo_probes.h"

#include "base/byte_cursor.h"
#include "binary/section_content.h"
#include "formats/llvm_names.h"

#define PROBE_SECTION ".pseudo_probe"
#define DESCRIPTION_SECTION ".pseudo_probe_desc"

/* The flags of a probe. Type 0 is a block, and the others are calls. */
#define PROBE_TYPE 0x0f
#define PROBE_IS_SENTINEL 0x20
#define PROBE_HAS_DISCRIMINATOR 0x40
#define PROBE_HAS_OFFSET 0x80

struct named_code {
	uint64_t guid;
	const char *name;
	const struct function *function;
	bool is_ambiguous;
};

struct reader {
	struct pseudo_probes *probes;
	GHashTable *symbols; /* From a GUID to a struct named_code. */
	struct byte_cursor bytes;
	const struct named_code *symbol; /* Of the outermost scope; NULL if the binary lacks it. */
	uint64_t address;		 /* Of the latest probe. */
};

/* Stripping may leave the sections in the binary, or move them to its debug file. */
static struct binary *file_with_probes(struct binary *binary)
{
	if (section_named(binary_elf(binary), PROBE_SECTION, NULL))
		return binary;

	struct binary *debug_file = binary_debug_file(binary);

	return debug_file && section_named(binary_elf(debug_file), PROBE_SECTION, NULL) ? debug_file
											: NULL;
}

bool binary_has_pseudo_probes(struct binary *binary)
{
	return file_with_probes(binary);
}

bool binary_require_pseudo_probes(struct binary *binary, GError **error)
{
	return binary_has_pseudo_probes(binary) || fail(error,
							"%s has no pseudo probes; build it with "
							"clang's -g -fpseudo-probe-for-profiling, "
							"or use --format llvm-sample",
							binary_path(binary));
}

static GBytes *read_section(struct binary *file, const char *name, GError **error)
{
	return section_content(binary_fd(file), binary_elf(file),
			       section_named(binary_elf(file), name, NULL), error);
}

static bool refuse_damaged(const char *section, GError **error)
{
	return fail(error, "its section %s is damaged; fetch the file again", section);
}

static void free_source(void *data)
{
	struct probed_function *source = data;

	g_free(source->name);
	g_free(source);
}

static bool read_descriptions(GHashTable *sources, struct binary *file, GError **error)
{
	g_autoptr(GBytes) section = read_section(file, DESCRIPTION_SECTION, error);
	struct byte_cursor bytes = byte_cursor_of(section);

	while (byte_cursor_left(&bytes)) {
		uint64_t guid = byte_cursor_take(&bytes, 8);
		uint64_t checksum = byte_cursor_take(&bytes, 8);
		struct byte_cursor name =
			byte_cursor_slice(&bytes, byte_cursor_leb128(&bytes, false));
		struct probed_function *source = g_hash_table_lookup(sources, &guid);

		if (name.size == 0 || memchr(name.data, 0, name.size))
			return refuse_damaged(DESCRIPTION_SECTION, error);
		if (source) {
			source->is_ambiguous |= source->checksum != checksum;
			continue;
		}
		source = g_new(struct probed_function, 1);
		*source = (struct probed_function){
			guid, checksum, g_strndup((const char *)name.data, name.size), false};
		g_hash_table_insert(sources, &source->guid, source);
	}
	return section;
}

static void index_symbol(const char *name, const struct function *function, void *symbols)
{
	struct named_code symbol = {llvm_guid(name), name, function, false};
	struct named_code *known = g_hash_table_lookup(symbols, &symbol.guid);

	if (known && function)
		known->is_ambiguous |= known->function != function;
	else if (function)
		g_hash_table_add(symbols, g_memdup2(&symbol, sizeof(symbol)));
}

/* The calls in a part of a coroutine carry the part's name, but only the whole is described. */
static struct probed_function *find_source(const struct reader *reader, uint64_t guid)
{
	struct probed_function *source = g_hash_table_lookup(reader->probes->sources, &guid);
	const struct named_code *symbol = g_hash_table_lookup(reader->symbols, &guid);

	if (!source && symbol) {
		g_autofree char *whole =
			g_strndup(symbol->name, llvm_unsplit_name_length(symbol->name));

		source =
			g_hash_table_lookup(reader->probes->sources, &(uint64_t){llvm_guid(whole)});
	}
	if (source && symbol)
		source->is_ambiguous |= symbol->is_ambiguous;
	return source;
}

static void start_at_symbol(struct reader *reader, uint64_t guid)
{
	reader->symbol = g_hash_table_lookup(reader->symbols, &guid);
	reader->address = reader->symbol ? reader->symbol->function->address : 0;
}

static bool read_probe(struct reader *reader, struct probe_scope *scope, GError **error)
{
	struct byte_cursor *bytes = &reader->bytes;
	uint32_t number = byte_cursor_leb128(bytes, false);
	uint8_t flags = byte_cursor_take(bytes, 1);

	if (flags & PROBE_HAS_OFFSET) {
		reader->address += byte_cursor_leb128(bytes, true);

		struct pseudo_probe probe = {reader->address, number, flags & PROBE_TYPE};
		g_array_append_val(scope->probes, probe);
	} else if (flags & PROBE_IS_SENTINEL) {
		start_at_symbol(reader, byte_cursor_take(bytes, 8));
	} else if (!bytes->overrun) {
		return fail(error,
			    "they are damaged, or from clang 15 or older; build it again with "
			    "a later clang");
	}
	if (flags & PROBE_HAS_DISCRIMINATOR)
		byte_cursor_leb128(bytes, false);
	return true;
}

static void free_scope(struct probe_scope *scope)
{
	g_array_unref(scope->probes);
	g_ptr_array_unref(scope->inlined);
	g_free(scope);
}
DEFINE_OWNED(probe_scope, free_scope)

static struct probe_scope *read_scope(struct reader *reader, unsigned depth, GError **error)
{
	struct byte_cursor *bytes = &reader->bytes;
	uint32_t call = depth ? byte_cursor_leb128(bytes, false) : 0;
	uint64_t guid = byte_cursor_take(bytes, 8);
	uint64_t probe_count = byte_cursor_leb128(bytes, false);
	uint64_t inlined_count = byte_cursor_leb128(bytes, false);

	if (depth > MAX_PROBE_DEPTH)
		return fail_null(
			error, "inlined calls nest more than %d deep; build it with less inlining",
			MAX_PROBE_DEPTH);

	owned(probe_scope) scope = g_new(struct probe_scope, 1);
	*scope = (struct probe_scope){
		.source = find_source(reader, guid),
		.call = call,
		.probes = array_new(struct pseudo_probe),
		.inlined = g_ptr_array_new_with_free_func((GDestroyNotify)free_scope),
	};
	if (depth == 0)
		start_at_symbol(reader, guid);
	for (uint64_t i = 0; i < probe_count && !bytes->overrun; i++) {
		if (!read_probe(reader, scope, error))
			return NULL;
	}
	if (reader->symbol && !reader->symbol->is_ambiguous)
		scope->function = reader->symbol->function;
	for (uint64_t i = 0; i < inlined_count && !bytes->overrun; i++) {
		struct probe_scope *inlined = read_scope(reader, depth + 1, error);

		if (!inlined)
			return NULL;
		g_ptr_array_add(scope->inlined, inlined);
	}
	return g_steal_pointer(&scope);
}

static bool read_scopes(struct pseudo_probes *probes, struct binary *binary, GHashTable *wanted,
			GError **error)
{
	g_autoptr(GBytes) section = read_section(file_with_probes(binary), PROBE_SECTION, error);
	g_autoptr(GHashTable) symbols =
		g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	struct reader reader = {probes, symbols, .bytes = byte_cursor_of(section)};

	binary_visit_names(binary, index_symbol, symbols);
	while (byte_cursor_left(&reader.bytes)) {
		owned(probe_scope) scope = read_scope(&reader, 0, error);

		if (!scope)
			return false;
		if (reader.bytes.overrun)
			return refuse_damaged(PROBE_SECTION, error);
		if (scope->function && (!wanted || g_hash_table_contains(wanted, scope->function)))
			g_ptr_array_add(probes->scopes, g_steal_pointer(&scope));
	}
	return section;
}

struct pseudo_probes *pseudo_probes_read(struct binary *binary, GHashTable *wanted, GError **error)
{
	if (!binary_require_pseudo_probes(binary, error))
		return NULL;

	struct binary *file = file_with_probes(binary);
	owned(pseudo_probes) probes = g_new(struct pseudo_probes, 1);
	probes->sources = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_source);
	probes->scopes = g_ptr_array_new_with_free_func((GDestroyNotify)free_scope);
	if (read_descriptions(probes->sources, file, error) &&
	    read_scopes(probes, binary, wanted, error))
		return g_steal_pointer(&probes);
	g_prefix_error(error, "cannot read the pseudo probes of %s: ", binary_path(file));
	return NULL;
}

void pseudo_probes_free(struct pseudo_probes *probes)
{
	g_ptr_array_unref(probes->scopes);
	g_hash_table_unref(probes->sources);
	g_free(probes);
}
