#include "profile/file.h"

#include <string.h>

#include "base/compress.h"
#include "machine/machine.h"
#include "packed_profile.pb-c.h"
#include "profile/columns.h"

/* Every piece of the message is put in `arena`, which frees them all at once. */
static void *allocate(GPtrArray *arena, size_t count, size_t size)
{
	void *memory = g_malloc0_n(count, size);

	g_ptr_array_add(arena, memory);
	return memory;
}

/* An array of pointers to `count` empty messages. */
static void *allocate_messages(GPtrArray *arena, size_t count,
			       const ProtobufCMessageDescriptor *descriptor)
{
	void **messages = allocate(arena, count, sizeof(void *));

	for (size_t i = 0; i < count; i++) {
		messages[i] = allocate(arena, 1, descriptor->sizeof_message);
		protobuf_c_message_init(descriptor, messages[i]);
	}
	return messages;
}

static ProtobufCBinaryData text_bytes(const char *text)
{
	return (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
}

static size_t encode_counters(GPtrArray *arena, const char *const *names, const uint64_t *values,
			      size_t count, Pb__Counter ***counters)
{
	size_t used = 0;

	*counters = allocate_messages(arena, count, &pb__counter__descriptor);
	for (size_t i = 0; i < count; i++) {
		if (values[i] == 0)
			continue;
		(*counters)[used]->name = (char *)names[i];
		(*counters)[used++]->value = values[i];
	}
	return used;
}

static void encode_module(GPtrArray *arena, const struct module *module, Pb__Module *message)
{
	size_t count = module->symbols->len;
	GString *text = g_string_new(NULL);
	uint64_t previous = 0;

	message->id = (char *)module->id;
	message->path = text_bytes(module->path);
	message->loaded_hash = (char *)module->loaded_hash ?: message->loaded_hash;
	message->file_hash = (char *)module->file_hash ?: message->file_hash;
	if (module->machine && module->machine != &machine_x86)
		message->machine = module->machine->elf_machine;
	message->is_main = module->is_main;
	message->captures = module->captures;
	message->cpu_ns = module->cpu_ns;
	message->sampled_ns = module->sampled_ns;
	if (module->wasm)
		message->wasm.data = (uint8_t *)g_bytes_get_data(module->wasm, &message->wasm.len);
	message->symbol_addresses = allocate(arena, count, sizeof(uint64_t));
	message->symbol_sizes = allocate(arena, count, sizeof(uint64_t));
	message->symbol_flags = allocate(arena, count, sizeof(uint32_t));
	array_for_each(const struct symbol, symbol, module->symbols) {
		message->symbol_addresses[message->n_symbol_addresses++] =
			symbol->address - previous;
		message->symbol_sizes[message->n_symbol_sizes++] = symbol->size;
		message->symbol_flags[message->n_symbol_flags++] = symbol->flags;
		g_string_append_len(text, symbol->name, strlen(symbol->name) + 1);
		g_string_append_len(text, symbol->note, strlen(symbol->note) + 1);
		previous = symbol->address;
	}
	message->symbol_text.len = text->len;
	message->symbol_text.data = (uint8_t *)g_string_free(text, FALSE);
	g_ptr_array_add(arena, message->symbol_text.data);
}

static void encode_table(GPtrArray *arena, const struct table *table, Pb__PackedTable *message)
{
	struct packed_column columns[TABLE_MAX_WORDS];

	message->n_keys = table->key_words;
	message->n_values = table->words - table->key_words;
	message->keys = allocate_messages(arena, table->words, &pb__packed_column__descriptor);
	message->values = message->keys + table->key_words;
	columns_pack(table, columns);
	for (unsigned word = 0; word < table->words; word++) {
		message->keys[word]->cells =
			(ProtobufCBinaryData){columns[word].size, columns[word].bytes};
		g_ptr_array_add(arena, columns[word].bytes);
	}
}

static void encode_content(GPtrArray *arena, const struct profile *profile,
			   Pb__PackedProfile *message)
{
	message->n_commands = profile->commands->len;
	message->commands = allocate(arena, message->n_commands, sizeof(ProtobufCBinaryData));
	for (size_t i = 0; i < message->n_commands; i++)
		message->commands[i] = text_bytes(profile->commands->pdata[i]);

	message->n_modules = profile->modules->len;
	message->modules = allocate_messages(arena, message->n_modules, &pb__module__descriptor);
	for (size_t i = 0; i < message->n_modules; i++)
		encode_module(arena, profile->modules->pdata[i], message->modules[i]);

	message->tables = allocate_messages(arena, table_kind_count, &pb__packed_table__descriptor);
	for (size_t i = 0; i < table_kind_count; i++) {
		const struct table *table = profile_table(profile, &table_kinds[i]);

		if (table->rows->len == 0)
			continue;
		message->tables[message->n_tables]->name = (char *)table_kinds[i].name;
		encode_table(arena, table, message->tables[message->n_tables++]);
	}
}

GBytes *profile_encode(struct profile *profile)
{
	g_autoptr(GPtrArray) arena = g_ptr_array_new_with_free_func(g_free);
	Pb__PackedProfile message = PB__PACKED_PROFILE__INIT;

	profile_sort(profile);
	message.version = PROFILE_VERSION;
	message.start_time_ns = profile->start_time_ns;
	message.end_time_ns = profile->end_time_ns;
	message.n_totals =
		encode_counters(arena, total_names, profile->totals, TOTAL_COUNT, &message.totals);
	message.n_losses =
		encode_counters(arena, loss_names, profile->losses, LOSS_COUNT, &message.losses);
	message.n_stops = encode_counters(arena, stop_names, profile->stops, STOP_REASON_COUNT,
					  &message.stops);
	encode_content(arena, profile, &message);

	uint8_t *bytes = g_malloc(pb__packed_profile__get_packed_size(&message));
	return g_bytes_new_take(bytes, pb__packed_profile__pack(&message, bytes));
}

GBytes *profile_pack(struct profile *profile, enum compression compression, GError **error)
{
	g_autoptr(GBytes) message = profile_encode(profile);
	size_t size = g_bytes_get_size(message);

	if (size > PROFILE_SIZE_LIMIT)
		return fail_null(error,
				 "the profile would pass the limit of %zu MiB; "
				 "capture or merge fewer programs at once",
				 PROFILE_SIZE_LIMIT >> 20);
	return compress_bytes(g_bytes_get_data(message, NULL), size, compression);
}

bool profile_write(struct profile *profile, struct output *output, GError **error)
{
	g_autoptr(GBytes) frame = profile_pack(profile, COMPRESS_WELL, error);

	return frame && output_commit_raw(output, g_bytes_get_data(frame, NULL),
					  g_bytes_get_size(frame), error);
}
