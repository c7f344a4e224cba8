/* pprof's gzipped protobuf. It is symbolized in full, so that a viewer needs no binary. */
#include <zlib.h>

#include "base/log.h"
#include "base/text.h"
#include "formats/stacks/stacks.h"
#include "formats/stacks/symbolizer.h"
#include "pprof.pb-c.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_MEMORY_LEVEL 8

#define ESTIMATED_CALLERS                                                                          \
	"no stacks were recorded, so each function's time is shared among its callers by their "   \
	"calls"

struct writer {
	const struct profile *profile;
	struct symbolizer *symbolizer;
	GPtrArray *arena; /* Owns every message. */
	/* Each list is numbered from 1, and has a table from keys to numbers. */
	GPtrArray *strings, *mappings, *locations, *functions;
	GHashTable *string_ids, *mapping_ids, *function_ids;
	GHashTable *location_ids[2]; /* Indexed by is_whole_function. */
};

static void *keep(struct writer *writer, void *memory)
{
	g_ptr_array_add(writer->arena, memory);
	return memory;
}

static void *new_message(struct writer *writer, const ProtobufCMessageDescriptor *descriptor)
{
	void *message = keep(writer, g_malloc(descriptor->sizeof_message));

	protobuf_c_message_init(descriptor, message);
	return message;
}

static uint64_t list_find(GHashTable *ids, const void *key)
{
	return GPOINTER_TO_SIZE(g_hash_table_lookup(ids, key));
}

static uint64_t list_add(GPtrArray *list, GHashTable *ids, void *key, void *item)
{
	g_ptr_array_add(list, item);
	g_hash_table_insert(ids, key, GSIZE_TO_POINTER(list->len));
	return list->len;
}

static int64_t string_index(struct writer *writer, const char *text)
{
	uint64_t number = list_find(writer->string_ids, text);

	if (!number)
		number = list_add(writer->strings, writer->string_ids, keep(writer, g_strdup(text)),
				  keep(writer, text_printable(text)));
	return (int64_t)number - 1;
}

static uint64_t mapping_id(struct writer *writer, const struct module *module)
{
	uint64_t id = list_find(writer->mapping_ids, module);

	if (id)
		return id;

	Pprof__Mapping *mapping = new_message(writer, &pprof__mapping__descriptor);
	const struct module_code *code = symbolizer_code(writer->symbolizer, module->number);
	struct binary *binary = code->binary;

	mapping->limit = MAX_ADDRESS;
	if (binary) {
		binary_code_range(binary, &mapping->start, &mapping->limit);
		binary_address_to_offset(binary, mapping->start, &mapping->file_offset);
	}
	mapping->path = string_index(writer, module->path);
	if (!strchr(module->id, '-'))
		mapping->build_id = string_index(writer, module->id);
	mapping->has_functions = true;
	mapping->has_files = mapping->has_lines = mapping->has_inline_frames =
		code->debug_info != NULL;
	return mapping->id =
		       list_add(writer->mappings, writer->mapping_ids, (void *)module, mapping);
}

static uint64_t function_id(struct writer *writer, const struct source_frame *frame)
{
	g_autofree char *key =
		g_strdup_printf("%u %s\n%s", frame->function_line, frame->file, frame->function);
	uint64_t id = list_find(writer->function_ids, key);

	if (id)
		return id;

	Pprof__Function *function = new_message(writer, &pprof__function__descriptor);
	g_autofree char *name = text_plain_name(frame->function);

	function->name = string_index(writer, name);
	function->symbol = string_index(writer, frame->function);
	function->file = string_index(writer, frame->file);
	function->start_line = frame->function_line;
	return function->id = list_add(writer->functions, writer->function_ids,
				       keep(writer, g_steal_pointer(&key)), function);
}

static void add_lines(struct writer *writer, struct stack_frame place, Pprof__Location *location)
{
	const struct symbol *symbol = profile_symbol_at(writer->profile, place.at);
	g_autofree char *name = symbol ? NULL : profile_name_at(writer->profile, place.at);
	const struct source_frame nowhere = {.function = "", .file = ""}, *frames = NULL;
	size_t count = symbolizer_frames(writer->symbolizer, place.at, &frames);

	location->n_lines = place.is_whole_function ? 1 : MAX(count, 1);
	location->lines = keep(writer, g_new(Pprof__Line *, location->n_lines));
	for (size_t i = 0; i < location->n_lines; i++) {
		struct source_frame frame = count ? frames[i] : nowhere;
		Pprof__Line *line = new_message(writer, &pprof__line__descriptor);

		if (!*frame.function)
			frame.function = symbol ? symbol->name : name;
		line->function_id = function_id(writer, &frame);
		line->line = place.is_whole_function ? frame.function_line : frame.line;
		line->column = place.is_whole_function ? 0 : frame.column;
		location->lines[location->n_lines - 1 - i] = line;
	}
}

static uint64_t location_id(struct writer *writer, struct stack_frame place)
{
	GHashTable *ids = writer->location_ids[place.is_whole_function];
	uint64_t id = list_find(ids, GSIZE_TO_POINTER(place.at));

	if (id)
		return id;

	Pprof__Location *location = new_message(writer, &pprof__location__descriptor);
	const struct module *module = profile_module(writer->profile, location_module(place.at));

	location->mapping_id = module ? mapping_id(writer, module) : 0;
	location->address = location_address(place.at);
	add_lines(writer, place, location);
	return location->id =
		       list_add(writer->locations, ids, GSIZE_TO_POINTER(place.at), location);
}

static Pprof__Sample *make_sample(struct writer *writer, const struct stacks *stacks,
				  const struct stack *stack)
{
	Pprof__Sample *sample = new_message(writer, &pprof__sample__descriptor);
	struct stack_frame frames[MAX_STACK_FRAMES];

	sample->n_location_ids = stack_frames(writer->profile, stack, frames);
	sample->location_ids = keep(writer, g_new(uint64_t, sample->n_location_ids));
	for (size_t i = 0; i < sample->n_location_ids; i++)
		sample->location_ids[i] = location_id(writer, frames[i]);
	sample->values = keep(writer, g_new(int64_t, METRIC_COUNT));
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		if (stacks->has[metric])
			sample->values[sample->n_values++] = MIN(stack->values[metric], INT64_MAX);
	}
	return sample;
}

static Pprof__ValueType *make_type(struct writer *writer, enum metric metric)
{
	Pprof__ValueType *type = new_message(writer, &pprof__value_type__descriptor);

	type->type = string_index(writer, metric_names[metric].name);
	type->unit = string_index(writer, metric_names[metric].unit);
	return type;
}

static void fill_header(struct writer *writer, const struct stacks *stacks, Pprof__Profile *message)
{
	const struct profile *profile = writer->profile;

	string_index(writer, "");
	/* Viewers take the first mapping for the program. */
	for (uint32_t number = 1; number <= profile->modules->len; number++) {
		if (profile_module(profile, number)->is_main)
			mapping_id(writer, profile_module(profile, number));
	}
	message->sample_types = keep(writer, g_new(Pprof__ValueType *, METRIC_COUNT));
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		if (stacks->has[metric])
			message->sample_types[message->n_sample_types++] =
				make_type(writer, metric);
	}
	message->period_type = make_type(writer, stacks->main_metric);
	message->period = 1;
	message->comments = keep(writer, g_new(int64_t, 2));
	if (stacks->has_estimated_callers)
		message->comments[message->n_comments++] = string_index(writer, ESTIMATED_CALLERS);

	char *coverage = profile_describe_coverage(profile, TOTAL_HEAP_CPU_NS);
	if (coverage)
		message->comments[message->n_comments++] =
			string_index(writer, keep(writer, coverage));
	message->default_sample_type = message->period_type->type;
	message->time_ns = MIN(profile->start_time_ns, INT64_MAX);
	message->duration_ns = MIN(profile->totals[TOTAL_WALL_NS], INT64_MAX);
}

static void fill_message(struct writer *writer, const struct stacks *stacks,
			 Pprof__Profile *message)
{
	fill_header(writer, stacks, message);
	message->samples = keep(writer, g_new(Pprof__Sample *, stacks->list->len));
	array_for_each(const struct stack, stack, stacks->list)
		message->samples[message->n_samples++] = make_sample(writer, stacks, stack);
	message->n_strings = writer->strings->len;
	message->strings = (void *)writer->strings->pdata;
	message->n_mappings = writer->mappings->len;
	message->mappings = (void *)writer->mappings->pdata;
	message->n_locations = writer->locations->len;
	message->locations = (void *)writer->locations->pdata;
	message->n_functions = writer->functions->len;
	message->functions = (void *)writer->functions->pdata;
}

static bool append_gzipped(const Pprof__Profile *message, GString *out, GError **error)
{
	size_t size = pprof__profile__get_packed_size(message), start = out->len;
	z_stream stream = {0};

	if (size > INT32_MAX)
		return fail(error, "pprof holds at most 2 GiB; narrow the stacks with --root");

	g_autofree uint8_t *packed = g_malloc(size);
	if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
			 GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		return fail(error, "cannot compress the profile: out of memory");
	stream.next_in = packed;
	stream.avail_in = pprof__profile__pack(message, packed);
	stream.avail_out = deflateBound(&stream, size);
	g_string_set_size(out, start + stream.avail_out);
	stream.next_out = (uint8_t *)out->str + start;
	deflate(&stream, Z_FINISH);
	g_string_set_size(out, start + stream.total_out);
	deflateEnd(&stream);
	return true;
}

static void writer_done(struct writer *writer)
{
	GPtrArray *lists[] = {writer->arena, writer->strings, writer->mappings, writer->locations,
			      writer->functions};
	GHashTable *tables[] = {writer->string_ids, writer->mapping_ids, writer->function_ids,
				writer->location_ids[0], writer->location_ids[1]};

	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
		g_ptr_array_unref(lists[i]);
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		g_hash_table_unref(tables[i]);
}

static bool write_pprof(const struct export_job *job, GString *out, GError **error)
{
	owned(stacks) stacks = stacks_new(job, error);
	owned(symbolizer) symbolizer = stacks ? symbolizer_new(job, error) : NULL;

	if (!symbolizer)
		return false;

	Pprof__Profile message = PPROF__PROFILE__INIT;
	__attribute__((cleanup(writer_done))) struct writer writer = {
		.profile = job->profile,
		.symbolizer = symbolizer,
		.arena = g_ptr_array_new_with_free_func(g_free),
		.strings = g_ptr_array_new(),
		.mappings = g_ptr_array_new(),
		.locations = g_ptr_array_new(),
		.functions = g_ptr_array_new(),
		.string_ids = g_hash_table_new(g_str_hash, g_str_equal),
		.mapping_ids = g_hash_table_new(NULL, NULL),
		.function_ids = g_hash_table_new(g_str_hash, g_str_equal),
		.location_ids = {g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)},
	};

	fill_message(&writer, stacks, &message);
	if (stacks->has_estimated_callers)
		log_info(ESTIMATED_CALLERS "; --contexts records them");
	if (symbolizer_fault(symbolizer))
		log_warning("lines and inlined calls are missing: %s",
			    symbolizer_fault(symbolizer));
	return append_gzipped(&message, out, error);
}

static const struct format_flag flags[] = {STACK_ROOT_FLAG, {0}};

const struct format pprof_format = {
	.name = "pprof",
	.summary = "Stacks for pprof, and for go build -pgo",
	.flags = flags,
	.settings_size = sizeof(struct stack_settings),
	.write = write_pprof,
};
