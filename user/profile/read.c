/* Profiles come from other machines, so nothing in one is believed until it is checked. */
#include "profile/file.h"

#include <errno.h>
#include <string.h>

#include "base/compress.h"
#include "base/input.h"
#include "base/units.h"
#include "machine/machine.h"
#include "packed_profile.pb-c.h"
#include "profile/columns.h"

/*
 * Real profiles take about 15 bytes of memory for each byte of their file; a crafted one,
 * hundreds of thousands.
 */
#define MOST_EXPANSION 200
#define MEMORY_FOR_ANY_FILE ((size_t)64 << 20)
#define ALLOCATION_OVERHEAD 16

/* What a symbol or a module takes once a report has laid it out, besides its text. */
#define MEMORY_PER_SYMBOL 128
#define MEMORY_PER_MODULE 256

struct allowance {
	size_t left;
	bool is_in_last_drain;
};

static bool spend(struct allowance *allowance, size_t size)
{
	allowance->is_in_last_drain |= size > allowance->left;
	allowance->left = saturating_subtract(allowance->left, size);
	return !allowance->is_in_last_drain;
}

static void *allocate_within(void *allowance, size_t size)
{
	return spend(allowance, size + ALLOCATION_OVERHEAD) ? g_malloc(MAX(size, 1)) : NULL;
}

static void release(void *allowance G_GNUC_UNUSED, void *memory)
{
	g_free(memory);
}

static bool damaged(GError **error, const char *what)
{
	return fail(error, "it is damaged (%s)", what);
}

static GQuark too_new_domain(void)
{
	return g_quark_from_static_string("bpfprof-too-new");
}

static bool too_new(GError **error, const char *what)
{
	g_set_error(error, too_new_domain(), 0,
		    "it has %.64s, which this bpfprof does not know; use a newer one", what);
	return false;
}

bool profile_is_too_new(const GError *error)
{
	return g_error_matches(error, too_new_domain(), 0);
}

static char *bytes_text(ProtobufCBinaryData bytes)
{
	return g_strndup(bytes.len ? (const char *)bytes.data : "", bytes.len);
}

static bool decode_counters(Pb__Counter **counters, size_t used, const char *const *names,
			    uint64_t *values, size_t count, GError **error)
{
	for (size_t i = 0; i < used; i++) {
		size_t known = 0;

		while (known < count && strcmp(names[known], counters[i]->name) != 0)
			known++;
		if (known == count)
			return too_new(error, counters[i]->name);
		values[known] = counters[i]->value;
	}
	return true;
}

/* The next zero-terminated string, or NULL. */
static const char *take_text(ProtobufCBinaryData *rest)
{
	uint8_t *start = rest->data;
	uint8_t *end = rest->len ? memchr(start, 0, rest->len) : NULL;

	if (!end)
		return NULL;
	*rest = (ProtobufCBinaryData){rest->len - (end + 1 - start), end + 1};
	return (const char *)start;
}

static bool decode_symbols(struct profile *profile, struct module *module,
			   const Pb__Module *message, GError **error)
{
	size_t count = message->n_symbol_addresses;
	ProtobufCBinaryData text = message->symbol_text;
	uint64_t address = 0;

	if (message->n_symbol_sizes != count || message->n_symbol_flags != count)
		return damaged(error, "symbol lists of different lengths");
	if (text.len > 0)
		text.data = (uint8_t *)g_string_chunk_insert_len(profile->strings,
								 (char *)text.data, text.len);
	for (size_t i = 0; i < count; i++) {
		address = saturating_add(address, message->symbol_addresses[i]);

		struct symbol symbol = {.address = address,
					.size = message->symbol_sizes[i],
					.flags = message->symbol_flags[i]};

		symbol.name = take_text(&text);
		symbol.note = take_text(&text);
		if (!symbol.note)
			return damaged(error, "a symbol without a name");
		if ((i > 0 && message->symbol_addresses[i] == 0) ||
		    saturating_add(address, symbol.size) > MAX_ADDRESS)
			return damaged(error, "a symbol at an impossible address");
		g_array_append_val(module->symbols, symbol);
	}
	return true;
}

static bool decode_module(struct profile *profile, const Pb__Module *message, GError **error)
{
	g_autofree char *path = bytes_text(message->path);
	uint32_t number = profile->modules->len + 1;

	/* Ids become file names in a store, so they must not hold a slash or a dot. */
	if (!*message->id || message->id[strspn(message->id, G_CSET_a_2_z G_CSET_DIGITS "-")])
		return damaged(error, "a module with an impossible id");

	struct module *module = profile_add_module(profile, message->id, path);
	if (!module || module->number != number)
		return damaged(error, "a repeated module, or too many");
	/* Profiles were all of x86-64 before they recorded a machine. */
	if (module->machine &&
	    !(module->machine = message->machine ? machine_of_elf(message->machine) : &machine_x86))
		return too_new(error, "code for a machine");
	profile_set_loaded_hash(profile, module, message->loaded_hash);
	profile_add_file_hash(profile, module, message->file_hash);
	module->is_main = message->is_main;
	module->captures = message->captures;
	module->cpu_ns = message->cpu_ns;
	module->sampled_ns = message->sampled_ns;
	if (message->wasm.len > 0)
		module->wasm = g_bytes_new(message->wasm.data, message->wasm.len);
	return decode_symbols(profile, module, message, error);
}

static bool decode_columns(struct table *table, const Pb__PackedTable *message, GError **error)
{
	const size_t words = message->n_keys + message->n_values;

	/* Format version 1 lacks the last column of some tables. */
	if (message->n_keys != table->key_words || words > table->words ||
	    words + 1 < table->words || table->rows->len > 0)
		return damaged(error, "a repeated table, or one of the wrong shape");

	struct byte_cursor columns[TABLE_MAX_WORDS] = {0};
	for (unsigned word = 0; word < words; word++) {
		const Pb__PackedColumn *column = word < table->key_words
							 ? message->keys[word]
							 : message->values[word - table->key_words];

		columns[word] = (struct byte_cursor){column->cells.data, .size = column->cells.len};
	}
	return columns_unpack(table, columns, words) ||
	       damaged(error, "columns of different lengths");
}

static bool check_rows(const struct profile *profile, const struct table_kind *kind, GError **error)
{
	const struct table *table = profile_table(profile, kind);
	const size_t words = table->words, rows = table->rows->len;
	const uint64_t *cells = (void *)table->rows->data;
	const location_t first = location_make(1, 0);
	const uint64_t span = (uint64_t)profile->modules->len << LOCATION_ADDRESS_BITS;
	bool has_strays = false;

	for (size_t i = words; i < rows * words; i += words) {
		if (cells[i - words] >= cells[i] &&
		    table_compare_keys(table, &cells[i - words], &cells[i]) >= 0)
			return damaged(error, "rows out of order");
	}
	for (unsigned word = 0; word < kind->location_words; word++) {
		for (size_t i = word; i < rows * words; i += words)
			has_strays |= cells[i] - first >= span && cells[i] != LOCATION_UNKNOWN;
	}
	return !has_strays || damaged(error, "a count in a module that is not listed");
}

static bool decode_table(struct profile *profile, const Pb__PackedTable *message, GError **error)
{
	for (size_t i = 0; i < table_kind_count; i++) {
		const struct table_kind *kind = &table_kinds[i];

		if (strcmp(kind->name, message->name) == 0)
			return decode_columns(profile_table(profile, kind), message, error) &&
			       check_rows(profile, kind, error);
	}
	return too_new(error, message->name);
}

static bool decode_message(struct profile *profile, const Pb__PackedProfile *message,
			   GError **error)
{
	if (!message || message->version == 0)
		return fail(error, "it is not a bpfprof profile");
	if (message->version > PROFILE_VERSION)
		return too_new(error, "a later format version");

	profile->start_time_ns = message->start_time_ns;
	profile->end_time_ns = message->end_time_ns;
	for (size_t i = 0; i < MIN(message->n_commands, MAX_COMMANDS); i++) {
		g_autofree char *command = bytes_text(message->commands[i]);

		profile_add_command(profile, command);
	}
	for (size_t i = 0; i < message->n_modules; i++) {
		if (!decode_module(profile, message->modules[i], error))
			return false;
	}
	for (size_t i = 0; i < message->n_tables; i++) {
		if (!decode_table(profile, message->tables[i], error))
			return false;
	}
	if (!decode_counters(message->totals, message->n_totals, total_names, profile->totals,
			     TOTAL_COUNT, error))
		return false;
	if (message->version == 1)
		profile->totals[TOTAL_VERSION_1_CAPTURES] = MAX(profile->totals[TOTAL_CAPTURES], 1);
	return decode_counters(message->losses, message->n_losses, loss_names, profile->losses,
			       LOSS_COUNT, error) &&
	       decode_counters(message->stops, message->n_stops, stop_names, profile->stops,
			       STOP_REASON_COUNT, error);
}

static bool spend_on_content(struct allowance *allowance, const Pb__PackedProfile *message)
{
	for (size_t i = 0; i < message->n_modules; i++) {
		const Pb__Module *module = message->modules[i];

		spend(allowance, MEMORY_PER_MODULE + module->wasm.len + module->symbol_text.len +
					 MEMORY_PER_SYMBOL * module->n_symbol_addresses);
	}
	for (size_t i = 0; i < message->n_tables; i++) {
		const Pb__PackedTable *table = message->tables[i];
		ProtobufCBinaryData cells =
			table->n_keys ? table->keys[0]->cells : (ProtobufCBinaryData){0};
		size_t rows = column_length(&(struct byte_cursor){cells.data, .size = cells.len});

		spend(allowance, rows * sizeof(uint64_t) *
					 MIN(table->n_keys + table->n_values, TABLE_MAX_WORDS));
	}
	return !allowance->is_in_last_drain;
}

static size_t memory_limit(size_t file_size)
{
	return MEMORY_FOR_ANY_FILE + MOST_EXPANSION * file_size;
}

static bool too_large(size_t file_size, GError **error)
{
	return fail(
		error,
		"it expands as no real one does, to over %s; a profile may take %zu MiB of memory "
		"and %d times its size, and its message has a limit of %zu MiB",
		format_size(MIN(memory_limit(file_size), PROFILE_SIZE_LIMIT)).text,
		MEMORY_FOR_ANY_FILE >> 20, MOST_EXPANSION, PROFILE_SIZE_LIMIT >> 20);
}

static struct profile *decode_file(const void *message, size_t size, size_t file_size,
				   GError **error)
{
	struct allowance allowance = {.left = saturating_subtract(memory_limit(file_size), size)};
	ProtobufCAllocator allocator = {allocate_within, release, &allowance};
	Pb__PackedProfile *unpacked = pb__packed_profile__unpack(&allocator, size, message);
	owned(profile) profile = profile_new();
	bool fits = unpacked ? spend_on_content(&allowance, unpacked) : !allowance.is_in_last_drain;
	bool decoded =
		fits ? decode_message(profile, unpacked, error) : too_large(file_size, error);

	pb__packed_profile__free_unpacked(unpacked, &allocator);
	return decoded ? g_steal_pointer(&profile) : NULL;
}

struct profile *profile_decode(const void *message, size_t size, GError **error)
{
	return decode_file(message, size, size, error);
}

struct profile *profile_unpack(GBytes *file, const char *name, GError **error)
{
	size_t size = g_bytes_get_size(file);
	g_autoptr(GBytes) message =
		decompress_bytes(g_bytes_get_data(file, NULL), size,
				 MIN(memory_limit(size), PROFILE_SIZE_LIMIT), error);
	struct profile *profile = NULL;

	if (message) {
		profile = decode_file(g_bytes_get_data(message, NULL), g_bytes_get_size(message),
				      size, error);
	} else if (errno == EFBIG) {
		g_clear_error(error);
		too_large(size, error);
	}
	if (!profile)
		g_prefix_error(error, "cannot read the profile %s: ", name);
	return profile;
}

struct profile *profile_read(const char *path, GError **error)
{
	g_autoptr(GBytes) file = input_read(path, PROFILE_SIZE_LIMIT, error);

	return file ? profile_unpack(file, path, error) : NULL;
}
