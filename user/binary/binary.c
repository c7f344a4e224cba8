/* Makes one list of functions from symbols, Go's table, PLT entries and unwind tables. */
#include "binary/binary.h"

#include <inttypes.h>
#include <string.h>

#include "binary/code_marks.h"
#include "binary/frames.h"
#include "binary/go_table.h"
#include "binary/instruction.h"
#include "binary/relocations.h"
#include "binary/section_content.h"
#include "binary/state.h"

/* Room that is reserved at once. Growing an array copies it, while unused room costs nothing. */
#define USUAL_CANDIDATES (1 << 16)

/*
 * Where a function was found. If several are at one address, the earliest kind here gives the name.
 */
enum origin {
	ORIGIN_PLT,
	ORIGIN_SYMBOL,
	ORIGIN_RESOLVER, /* An ifunc's symbol, which is at its resolver and not at the function. */
	ORIGIN_LABEL,	 /* A symbol without a type, which may as well be data. */
	ORIGIN_FRAME,
	/* Also a function without code. It only serves to end a function of unknown size. */
	ORIGIN_DATA,
};

struct candidate {
	uint64_t address, size;
	const char *name;
	uint32_t local_number;
	uint8_t origin;
	bool is_local;
};

G_GNUC_PRINTF(2, 3)
static const char *make_name(struct binary *binary, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *name = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	return g_string_chunk_insert(binary->names, name);
}

static bool classify(const GElf_Sym *symbol, uint8_t *origin)
{
	switch (GELF_ST_TYPE(symbol->st_info)) {
	case STT_FUNC:
		*origin = ORIGIN_SYMBOL;
		return true;
	case STT_GNU_IFUNC:
		*origin = ORIGIN_RESOLVER;
		return true;
	case STT_NOTYPE:
		*origin = ORIGIN_LABEL;
		return true;
	case STT_OBJECT:
		*origin = ORIGIN_DATA;
		return true;
	default:
		return false;
	}
}

static bool add_symbols(struct binary *binary, Elf *elf, GElf_Word type, GArray *candidates)
{
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Data *table = elf_getdata(section_of_type(elf, type, &header), NULL);

	for (int i = 1; gelf_getsym(table, i, &symbol); i++) {
		struct candidate candidate = {
			.address = symbol.st_value,
			.size = symbol.st_size,
			.is_local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL,
		};

		if (symbol.st_shndx == SHN_UNDEF || !classify(&symbol, &candidate.origin) ||
		    !extent_at(binary->code_sections, symbol.st_value))
			continue;
		if (!symbol.st_size && binary_has_empty_frame_at(binary, symbol.st_value))
			candidate.origin = ORIGIN_DATA;
		candidate.name = elf_strptr(elf, header.sh_link, symbol.st_name);
		if (!candidate.name || !*candidate.name ||
		    strnlen(candidate.name, LONGEST_NAME) == LONGEST_NAME)
			continue;
		if (binary_is_mark(binary, candidate.name)) {
			if (candidate.origin == ORIGIN_LABEL)
				continue;
			candidate.origin = ORIGIN_DATA; /* A veneer ends the function before it. */
		}
		g_array_append_val(candidates, candidate);
	}
	return table;
}

static void add_mini_debug_info(struct binary *binary, GArray *candidates)
{
	g_autoptr(GBytes) file = section_mini_debug_info(binary->fd, binary->elf);
	unsigned first = candidates->len;

	if (!file)
		return;

	Elf *elf = elf_memory((char *)g_bytes_get_data(file, NULL), g_bytes_get_size(file));
	add_symbols(binary, elf, SHT_SYMTAB, candidates);
	for (unsigned i = first; i < candidates->len; i++) {
		struct candidate *candidate = &g_array_index(candidates, struct candidate, i);

		candidate->name = g_string_chunk_insert(binary->names, candidate->name);
	}
	elf_end(elf);
}

static void add_go_functions(struct binary *binary, GArray *candidates)
{
	const struct go_table *table = binary_go_table(binary);
	struct go_function function;

	for (uint32_t i = 0; table && i < table->function_count; i++) {
		if (!go_function_read(table, i, &function))
			continue;

		const struct candidate candidate = {function.address,
						    go_function_size(table, &function),
						    function.name, .origin = ORIGIN_SYMBOL};
		if (extent_at(binary->code_sections, function.address))
			g_array_append_val(candidates, candidate);
	}
}

static void add_names(struct binary *binary, GArray *candidates)
{
	if (add_symbols(binary, binary->elf, SHT_SYMTAB, candidates) ||
	    add_symbols(binary, binary_debug_elf(binary), SHT_SYMTAB, candidates))
		return;
	add_symbols(binary, binary->elf, SHT_DYNSYM, candidates);
	add_mini_debug_info(binary, candidates);
	add_go_functions(binary, candidates);
}

static void add_plt_stubs(struct binary *binary, const struct extent *code, const char *name,
			  GArray *slots, GArray *candidates)
{
	struct candidate stub = {.origin = ORIGIN_PLT, .address = code->address};
	struct instruction jump;
	unsigned first = candidates->len;

	for (uint64_t at = code->address;
	     at < code->address + code->size && instruction_decode(binary, at, &jump);
	     at += jump.length) {
		const struct linked_slot *slot = array_find(slots, jump.data);

		if (jump.transfer != TRANSFER_INDIRECT_JUMP || !slot)
			continue;

		const struct machine_code entry = binary_code(binary, at, at);
		stub.address = binary->machine->plt_entry(&entry, code->address, at);
		stub.name = slot->name
				    ? make_name(binary, "%.*s" PLT_SUFFIX, LONGEST_NAME, slot->name)
				    : make_name(binary, IFUNC_STUB_PREFIX "%" PRIx64 PLT_SUFFIX,
						slot->resolver);
		g_array_append_val(candidates, stub);
	}
	if (candidates->len > first &&
	    g_array_index(candidates, struct candidate, first).address == code->address)
		return;
	stub.address = code->address;
	stub.name = make_name(binary, "__BOLT_PSEUDO_%s", name);
	g_array_append_val(candidates, stub);
}

static void add_plt(struct binary *binary, GArray *candidates)
{
	static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
	GArray *slots = binary_linked_slots(binary);

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		GElf_Shdr header;
		const struct extent *code =
			section_named(binary->elf, names[i], &header)
				? extent_at(binary->code_sections, header.sh_addr)
				: NULL;

		if (code)
			add_plt_stubs(binary, code, names[i], slots, candidates);
	}
}

static void add_frames(struct binary *binary, GArray *candidates)
{
	array_for_each(const struct frame, frame, binary_frames(binary)) {
		const struct candidate candidate = {frame->address, frame->size,
						    .origin = ORIGIN_FRAME};

		if (extent_at(binary->code_sections, frame->address))
			g_array_append_val(candidates, candidate);
	}
}

/* Sorts by address, and puts the best-known name first: malloc before __libc_malloc. */
static int compare_candidates(const void *first, const void *second)
{
	const struct candidate *a = first, *b = second;

	if (a->address != b->address || a->origin != b->origin || !a->name)
		return compare_numbers(a->address, b->address)
			       ?: compare_numbers(a->origin, b->origin);
	return compare_numbers(!a->size, !b->size) ?: compare_numbers(a->is_local, b->is_local)
		       ?: compare_numbers(strspn(a->name, "_"), strspn(b->name, "_"))
		       ?: compare_numbers(strlen(a->name), strlen(b->name))
				  ?: strcmp(a->name, b->name);
}

static void number_locals(GArray *candidates)
{
	g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);

	array_for_each(struct candidate, candidate, candidates) {
		if (!candidate->is_local)
			continue;
		candidate->local_number =
			GPOINTER_TO_UINT(g_hash_table_lookup(counts, candidate->name)) + 1;
		g_hash_table_insert(counts, (char *)candidate->name,
				    GUINT_TO_POINTER(candidate->local_number));
	}
}

/* To avoid an erratum of the Cortex-A53, a linker moves one instruction out of its function. */
static bool names_erratum_patch(const char *name)
{
	return g_str_has_prefix(name, "__CortexA53843419_") || g_str_has_prefix(name, "e843419@") ||
	       g_str_has_prefix(name, "__erratum_835769_veneer_");
}

/* GCC, LLVM and BOLT write f.cold, perhaps with a number after it; BOLT also f.warm. */
static bool names_cold_part(const char *name)
{
	for (const char *dot = name; (dot = strchr(dot, '.')); dot++) {
		if ((g_str_has_prefix(dot, ".cold") || g_str_has_prefix(dot, ".warm")) &&
		    dot[strlen(".cold") + strspn(dot + strlen(".cold"), ".0123456789")] == '\0')
			return true;
	}
	return names_erratum_patch(name);
}

/* The candidates at one address. */
struct group {
	const struct candidate *first, *end;
};

static struct group group_at(GArray *candidates, const struct candidate *first)
{
	const struct candidate *limit =
		(struct candidate *)(void *)candidates->data + candidates->len;
	struct group group = {first, first};

	while (group.end < limit && group.end->address == first->address)
		group.end++;
	return group;
}

static void add_function(struct binary *binary, struct group group)
{
	const struct candidate *best = group.first;
	struct function function = {
		.address = best->address,
		.name = best->name,
		.local_number = best->local_number,
		.is_plt_stub = best->origin == ORIGIN_PLT,
		.is_unnamed = !best->name,
	};

	for (const struct candidate *other = best; other < group.end; other++) {
		if (!function.is_plt_stub && (!function.size || other->origin == best->origin))
			function.size = MAX(function.size, other->size);
		if (other > best &&
		    (other->origin == ORIGIN_SYMBOL || other->origin == ORIGIN_LABEL))
			g_array_append_val(binary->aliases,
					   ((struct alias){best->address, other->name}));
	}
	if (best->origin == ORIGIN_RESOLVER)
		function.name = make_name(binary, "%s.resolver", best->name);
	if (function.is_unnamed)
		function.name = make_name(binary, "func_%" PRIx64, function.address);
	function.is_cold_part = function.is_unnamed ? binary_is_inside_frame(binary, best->address)
						    : names_cold_part(function.name);
	g_array_append_val(binary->functions, function);
}

static bool is_code(struct group group)
{
	for (const struct candidate *candidate = group.first; candidate < group.end; candidate++) {
		if (candidate->origin != ORIGIN_LABEL && candidate->origin != ORIGIN_DATA)
			return true;
	}
	return false;
}

/* Cuts the last function off at `next`. One of unknown size extends to there. */
static void end_function(struct binary *binary, uint64_t next)
{
	if (binary->functions->len == 0)
		return;

	struct function *last =
		&g_array_index(binary->functions, struct function, binary->functions->len - 1);
	const struct extent *code = extent_at(binary->code_sections, last->address);
	uint64_t room = MIN(next, code->address + code->size) - last->address;

	last->size = last->size ? MIN(last->size, room) : room;
}

static void make_functions(struct binary *binary, GArray *candidates)
{
	uint64_t covered_until = 0;
	struct group group = {.end = (void *)candidates->data};

	for (unsigned done = 0; done < candidates->len; done += group.end - group.first) {
		group = group_at(candidates, group.end);

		uint64_t address = group.first->address;
		if (address < covered_until) {
			if (group.first->origin == ORIGIN_SYMBOL)
				g_array_append_val(binary->inner_symbols, address);
			continue;
		}
		if (is_code(group) || group.end[-1].origin == ORIGIN_DATA)
			end_function(binary, address);
		if (!is_code(group))
			continue;
		add_function(binary, group);

		const struct extent *code = extent_at(binary->code_sections, address);
		uint64_t size = g_array_index(binary->functions, struct function,
					      binary->functions->len - 1)
					.size;
		covered_until = MIN(saturating_add(address, size), code->address + code->size);
	}
	end_function(binary, UINT64_MAX);
}

GArray *binary_functions(struct binary *binary)
{
	if (binary->functions)
		return binary->functions;

	g_autoptr(GArray) candidates =
		g_array_sized_new(FALSE, FALSE, sizeof(struct candidate), USUAL_CANDIDATES);
	binary->functions = array_new(struct function);
	binary->aliases = array_new(struct alias);
	binary->inner_symbols = array_new(uint64_t);
	binary->names = g_string_chunk_new(1 << 12);
	add_names(binary, candidates);
	add_plt(binary, candidates);
	add_frames(binary, candidates);
	g_array_sort(candidates, compare_candidates);
	number_locals(candidates);
	g_array_unref(binary->functions);
	binary->functions =
		g_array_sized_new(FALSE, TRUE, sizeof(struct function), candidates->len);
	make_functions(binary, candidates);
	return binary->functions;
}

const struct function *binary_function_at(struct binary *binary, uint64_t address)
{
	return function_among(binary_functions(binary), address);
}

void binary_visit_names(struct binary *binary, name_visitor *visit, void *data)
{
	array_for_each(const struct function, function, binary_functions(binary))
		visit(function->name, function, data);
	array_for_each(const struct alias, alias, binary->aliases)
		visit(alias->name, binary_function_at(binary, alias->address), data);
}

static void index_name(const char *name, const struct function *function, void *by_name)
{
	if (!function->local_number || name != function->name)
		g_hash_table_insert(by_name, (char *)name, (void *)function);
}

const struct function *binary_function_named(struct binary *binary, const char *name)
{
	if (!binary->functions_by_name) {
		binary->functions_by_name = g_hash_table_new(g_str_hash, g_str_equal);
		binary_visit_names(binary, index_name, binary->functions_by_name);
	}
	return g_hash_table_lookup(binary->functions_by_name, name);
}

const struct function *binary_function_behind(struct binary *binary, const struct function *stub)
{
	if (!stub || !stub->is_plt_stub || !g_str_has_suffix(stub->name, PLT_SUFFIX))
		return NULL;

	g_autofree char *name = g_strndup(stub->name, strlen(stub->name) - strlen(PLT_SUFFIX));
	return binary_function_named(binary, name);
}
