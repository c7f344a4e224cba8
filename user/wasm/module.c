#include "wasm/module.h"

#include "profile/wasm.h"
#include "wasm/encoding.h"

#define PAGE_BITS 16
#define MAX_MEMORY_PAGES 65536
#define ID_DIGITS 40

enum section_id {
	SECTION_CUSTOM = 0,
	SECTION_IMPORTS = 2,
	SECTION_FUNCTIONS = 3,
	SECTION_MEMORIES = 5,
	SECTION_EXPORTS = 7,
	SECTION_CODE = 10,
	SECTION_IDS = 14,
};

enum external_kind {
	KIND_FUNCTION,
	KIND_TABLE,
	KIND_MEMORY,
	KIND_GLOBAL,
	KIND_TAG
};
enum limits_flags {
	HAS_MAXIMUM = 1 << 0,
	HAS_PAGE_SIZE = 1 << 3
};
enum name_part {
	NAME_OF_MODULE,
	NAMES_OF_FUNCTIONS
};

/* Runs once for each element of a vector, or until the bytes end. */
#define vector_for_each(cursor)                                                                    \
	for (uint64_t left = take_number(cursor); left > 0 && !(cursor)->overrun; left--)

/* Returns the most bytes that a memory with these limits can have. */
static uint64_t take_limits(struct byte_cursor *section)
{
	uint8_t flags = byte_cursor_take(section, 1);

	take_number(section);

	uint64_t pages = flags & HAS_MAXIMUM ? take_number(section) : MAX_MEMORY_PAGES;
	uint64_t page_bits = flags & HAS_PAGE_SIZE ? take_number(section) : PAGE_BITS;
	return MIN(pages, MAX_MEMORY_PAGES) << MIN(page_bits, PAGE_BITS);
}

static void read_memory(struct wasm_module *module, struct byte_cursor *section)
{
	uint64_t limit = take_limits(section);

	module->memory_limit = MIN(module->memory_limit, limit);
}

static bool read_imports(struct wasm_module *module, struct byte_cursor *section, GError **error)
{
	vector_for_each(section) {
		take_sized(section);
		take_sized(section);
		switch (byte_cursor_take(section, 1)) {
		case KIND_FUNCTION:
			take_number(section);
			module->imports++;
			break;
		case KIND_TABLE:
			skip_type(section);
			take_limits(section);
			break;
		case KIND_MEMORY:
			read_memory(module, section);
			break;
		case KIND_GLOBAL:
			skip_type(section);
			take_number(section);
			break;
		case KIND_TAG:
			skip_numbers(section, 2);
			break;
		default:
			return fail(error, "it imports something of an unknown kind");
		}
	}
	return module->imports <= WASM_MAX_FUNCTIONS || fail(error, "it has too many imports");
}

static bool read_code(struct wasm_module *module, struct byte_cursor *section, GError **error)
{
	vector_for_each(section) {
		const struct wasm_function function = {.body = take_sized(section)};

		if (module->functions->len == WASM_MAX_FUNCTIONS ||
		    function.body.size > WASM_MAX_OFFSET)
			return fail(error, "it has more code than V8 takes");
		g_array_append_val(module->functions, function);
	}
	return true;
}

static void set_name(struct wasm_module *module, uint64_t index, struct byte_cursor name)
{
	struct wasm_function *function = wasm_module_function(module, index);

	if (function && name.size > 0)
		function->name = name;
}

static void read_exports(struct wasm_module *module, struct byte_cursor *section)
{
	vector_for_each(section) {
		struct byte_cursor name = take_sized(section);
		uint8_t kind = byte_cursor_take(section, 1);
		uint64_t index = take_number(section);

		if (kind == KIND_FUNCTION)
			set_name(module, index, name);
	}
}

/* A damaged name section does not spoil a module. */
static void read_names(struct wasm_module *module, struct byte_cursor *section)
{
	while (byte_cursor_left(section) && !section->overrun) {
		uint8_t id = byte_cursor_take(section, 1);
		struct byte_cursor part = take_sized(section);

		if (id == NAME_OF_MODULE)
			module->name = take_sized(&part);
		if (id != NAMES_OF_FUNCTIONS)
			continue;
		vector_for_each(&part) {
			uint64_t index = take_number(&part);

			set_name(module, index, take_sized(&part));
		}
	}
}

static bool starts_with(struct byte_cursor text, const char *start, size_t size)
{
	return text.size >= size && memcmp(text.data, start, size) == 0;
}

/* Of the custom sections, keeps the one with names. */
static bool split_sections(struct byte_cursor file, struct byte_cursor *sections, GError **error)
{
	static const char names[] = "name";

	if (!starts_with(byte_cursor_slice(&file, WASM_MAGIC_SIZE), WASM_MAGIC, WASM_MAGIC_SIZE))
		return fail(error, "it does not start as a WebAssembly module does");
	while (byte_cursor_left(&file)) {
		uint8_t id = byte_cursor_take(&file, 1);
		struct byte_cursor section = take_sized(&file);

		if (file.overrun)
			return fail(error, "it is cut off");
		if (id == SECTION_CUSTOM) {
			struct byte_cursor name = take_sized(&section);

			if (name.size != strlen(names) || !starts_with(name, names, name.size))
				continue;
		} else if (id >= SECTION_IDS || sections[id].data) {
			return fail(error, "it has an unknown or repeated section");
		}
		sections[id] = section;
	}
	return true;
}

static bool read_sections(struct wasm_module *module, struct byte_cursor *sections, GError **error)
{
	static const enum section_id needed[] = {SECTION_IMPORTS, SECTION_MEMORIES, SECTION_CODE};

	if (!read_imports(module, &sections[SECTION_IMPORTS], error) ||
	    !read_code(module, &sections[SECTION_CODE], error))
		return false;
	vector_for_each(&sections[SECTION_MEMORIES])
		read_memory(module, &sections[SECTION_MEMORIES]);
	for (size_t i = 0; i < G_N_ELEMENTS(needed); i++) {
		const struct byte_cursor *section = &sections[needed[i]];

		if (section->data && (section->overrun || byte_cursor_left(section)))
			return fail(error, "its section %d does not fit its size", needed[i]);
	}
	if (take_number(&sections[SECTION_FUNCTIONS]) != module->functions->len)
		return fail(error, "it declares functions that have no code, or the reverse");
	read_exports(module, &sections[SECTION_EXPORTS]);
	read_names(module, &sections[SECTION_CUSTOM]);
	return true;
}

struct wasm_module *wasm_module_parse(GBytes *bytes, GError **error)
{
	const struct byte_cursor file = byte_cursor_of(bytes);
	struct byte_cursor sections[SECTION_IDS] = {0};
	owned(wasm_module) module = g_new(struct wasm_module, 1);

	*module = (struct wasm_module){
		.bytes = g_bytes_ref(bytes),
		.functions = array_new(struct wasm_function),
		.memory_limit = UINT64_MAX,
	};
	return split_sections(file, sections, error) && read_sections(module, sections, error)
		       ? g_steal_pointer(&module)
		       : NULL;
}

void wasm_module_free(struct wasm_module *module)
{
	g_bytes_unref(module->bytes);
	g_array_unref(module->functions);
	g_free(module);
}

struct wasm_function *wasm_module_function(const struct wasm_module *module, uint64_t index)
{
	uint64_t declared = index - module->imports;

	return declared < module->functions->len
		       ? &g_array_index(module->functions, struct wasm_function, declared)
		       : NULL;
}

char *wasm_module_id(GBytes *bytes)
{
	g_autofree char *digest = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, bytes);

	return g_strdup_printf(WASM_ID_PREFIX "%.*s", ID_DIGITS, digest);
}
