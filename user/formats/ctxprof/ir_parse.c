#include "formats/ctxprof/ir_parse.h"

#include "binary/dwarf/debug_info.h"
#include "binary/dwarf/discriminator.h"

/* This limits both the counters and the call sites of a function. */
#define MAX_COUNTERS (1 << 20)
#define INSTRUMENTATION "@llvm.instrprof."

struct parser {
	GStringChunk *strings;
	GHashTable *metadata; /* From a node's number to its text. */
	const char *source;
	unsigned definitions;
	/* The remaining members are about the current function. */
	struct ir_function *function;
	GHashTable *labels; /* Maps a label to the index of its block. */
	GPtrArray *targets; /* The label of each edge's target. */
};

/* Returns the text after the first `mark`. Returns NULL if there is none, or if `text` is NULL. */
static const char *after(const char *text, const char *mark)
{
	const char *found = text ? strstr(text, mark) : NULL;

	return found ? found + strlen(mark) : NULL;
}

static uint64_t number_at(const char *text)
{
	return text ? g_ascii_strtoull(text, NULL, 10) : 0;
}

/*
 * Returns the name at `text`, to be freed. It is bare, or in quotes with two hex digits after each
 * backslash.
 */
static char *name_at(const char *text)
{
	GString *name = g_string_new(NULL);

	if (*text != '"') {
		for (; g_ascii_isalnum(*text) || (*text && strchr("-$._", *text)); text++)
			g_string_append_c(name, *text);
		return g_string_free(name, FALSE);
	}
	for (text++; *text && *text != '"'; text++) {
		char byte = *text;

		if (byte == '\\' && g_ascii_isxdigit(text[1]) && g_ascii_isxdigit(text[2])) {
			byte = g_ascii_xdigit_value(text[1]) << 4 | g_ascii_xdigit_value(text[2]);
			text += 2;
		} else if (byte == '\\' && text[1] == '\\') {
			text++;
		}
		/* A first byte of 1 marks a name that asm() gave. */
		if (byte != 1 || name->len)
			g_string_append_c(name, byte);
	}
	return g_string_free(name, FALSE);
}

static const char *keep_name(const struct parser *parser, const char *text)
{
	g_autofree char *name = name_at(text);

	return g_string_chunk_insert_const(parser->strings, name);
}

/* The text of the metadata node whose number follows `mark`, or NULL. */
static const char *node_after(const struct parser *parser, const char *text, const char *mark)
{
	const char *number = after(text, mark);

	return number ? g_hash_table_lookup(parser->metadata, GSIZE_TO_POINTER(number_at(number)))
		      : NULL;
}

static guint hash_place(const void *data)
{
	const struct ir_place *place = data;

	return ((g_direct_hash(place->scope) * 31 + place->line) * 251 + place->column) * 61 +
	       place->discriminator;
}

static gboolean places_equal(const void *left, const void *right)
{
	const struct ir_place *a = left, *b = right;

	return a->scope == b->scope && a->line == b->line && a->column == b->column &&
	       a->discriminator == b->discriminator;
}

static void free_place(void *data)
{
	struct ir_place *place = data;

	g_array_unref(place->uses);
	g_free(place);
}

static struct ir_place *place_of(const struct parser *parser, const char *location, unsigned depth)
{
	if (!location || depth == MAX_SCOPE_DEPTH)
		return NULL;

	struct ir_function *function = parser->function;
	struct ir_place *scope =
		place_of(parser, node_after(parser, location, "inlinedAt: !"), depth + 1);
	const char *lexical = node_after(parser, location, "scope: !");
	uint32_t packed = lexical && g_str_has_prefix(lexical, "!DILexicalBlockFile")
				  ? number_at(after(lexical, "discriminator: "))
				  : 0;
	struct ir_place key = {scope, number_at(after(location, "line: ")),
			       number_at(after(location, "column: ")),
			       discriminator_unpack(packed).base, .index = function->places->len};
	struct ir_place *place = g_hash_table_lookup(function->place_set, &key);

	if (scope)
		scope->has_inlined = true;
	if (!place) {
		key.uses = array_new(struct ir_use);
		place = g_memdup2(&key, sizeof(key));
		g_ptr_array_add(function->places, place);
		g_hash_table_add(function->place_set, place);
	}
	return place;
}

static struct ir_place *place_of_instruction(const struct parser *parser, const char *text)
{
	return place_of(parser, node_after(parser, text, ", !dbg !"), 0);
}

static void add_use(struct ir_place *place, uint32_t block, bool is_branch)
{
	GArray *uses = place && place->line ? place->uses : NULL;

	if (!uses)
		return;
	if (uses->len == 0 || g_array_index(uses, struct ir_use, uses->len - 1).block != block)
		g_array_append_vals(uses, &(struct ir_use){block, false}, 1);
	g_array_index(uses, struct ir_use, uses->len - 1).has_branch |= is_branch;
}

/* `call` looks like "increment(ptr @f, i64 HASH, i32 TOTAL, i32 NUMBER)". */
static bool add_instrumentation(const struct parser *parser, const char *call, GError **error)
{
	struct ir_function *function = parser->function;
	const char *hash = after(call, ", i64 "), *total = after(hash, ", i32 ");
	const char *number = after(total, ", i32 "), *callee = after(number, ", ptr ");
	uint32_t block = function->blocks->len - 1;

	if (!number || number_at(number) >= number_at(total) || number_at(total) > MAX_COUNTERS)
		return fail(error, "%s has an impossible counter or call site", function->name);
	if (g_str_has_prefix(call, "increment")) {
		struct ir_counter counter = {number_at(number), block,
					     g_str_has_prefix(call, "increment.step")};

		function->hash = number_at(hash);
		function->counter_count = MAX(function->counter_count, number_at(total));
		g_array_append_val(function->counters, counter);
	} else if (callee) {
		struct ir_site site = {number_at(number), block, place_of_instruction(parser, call),
				       *callee == '@' ? keep_name(parser, callee + 1) : NULL, NULL};

		ir_block(function, block)->has_call = true;
		g_array_append_val(function->sites, site);
	}
	return true;
}

/*
 * Whether the IR instruction becomes machine code. Only then can its place be matched to a count.
 */
static bool becomes_machine_code(const char *operation)
{
	static const char *const silent[] = {"phi ", "alloca ", "br label ", "landingpad ",
					     "unreachable"};
	static const char *const hints[] = {"@llvm.lifetime.", "@llvm.assume(",
					    "@llvm.dbg.",      "@llvm.experimental.noalias",
					    "@llvm.type.test", "@llvm.public.type.test"};

	for (size_t i = 0; i < G_N_ELEMENTS(silent); i++) {
		if (g_str_has_prefix(operation, silent[i]))
			return false;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(hints); i++) {
		if (strstr(operation, hints[i]))
			return false;
	}
	return true;
}

static bool add_instruction(const struct parser *parser, const char *text, GError **error)
{
	const char *operation = (*text == '%' ? after(text, " = ") : NULL) ?: text;
	const char *instrumentation = after(operation, INSTRUMENTATION);
	uint32_t index = parser->function->blocks->len - 1;
	struct ir_block *block = ir_block(parser->function, index);
	bool is_branch = g_str_has_prefix(operation, "br ") ||
			 g_str_has_prefix(operation, "switch ") ||
			 g_str_has_prefix(operation, "indirectbr ");

	if (instrumentation)
		return add_instrumentation(parser, instrumentation, error);
	block->returns |= g_str_has_prefix(operation, "ret ");
	block->closes_loop |= is_branch && strstr(operation, "!llvm.loop");
	block->is_landing_pad |= g_str_has_prefix(operation, "landingpad ");
	block->is_dead_end |= g_str_has_prefix(operation, "unreachable");
	if (is_branch || g_str_has_prefix(operation, "invoke ") ||
	    g_str_has_prefix(operation, "callbr ")) {
		for (const char *label = operation; (label = after(label, "label %"));
		     block->edge_count++)
			g_ptr_array_add(parser->targets, name_at(label));
	}
	if (becomes_machine_code(operation))
		add_use(place_of_instruction(parser, operation), index, is_branch);
	return true;
}

static void add_block(const struct parser *parser, const char *label)
{
	GArray *blocks = parser->function->blocks;
	struct ir_block block = {.first_edge = parser->targets->len, .is_exceptional = true};

	g_hash_table_insert(parser->labels, name_at(label), GUINT_TO_POINTER(blocks->len));
	g_array_append_val(blocks, block);
}

static void mark_ordinary_blocks(const struct ir_function *function)
{
	g_autoptr(GArray) reached = array_new(uint32_t);

	g_array_set_size(reached, 1);
	ir_block(function, 0)->is_exceptional = false;
	for (guint next = 0; next < reached->len; next++) {
		const struct ir_block *block =
			ir_block(function, g_array_index(reached, uint32_t, next));

		for (uint32_t i = 0; i < block->edge_count; i++) {
			uint32_t index = ir_edge_target(function, block->first_edge + i);
			struct ir_block *target = ir_block(function, index);

			if (target->is_exceptional && !target->is_landing_pad) {
				target->is_exceptional = false;
				g_array_append_val(reached, index);
			}
		}
	}
}

static bool connect_function(const struct parser *parser, GError **error)
{
	struct ir_function *function = parser->function;

	pointers_for_each(const char, label, parser->targets) {
		uint32_t block = GPOINTER_TO_UINT(g_hash_table_lookup(parser->labels, label));

		/* 0 is a missing label, since the IR allows no jump to the first block. */
		if (!block)
			return fail(error, "%s jumps to a block that it lacks", function->name);
		g_array_append_val(function->edges, block);
	}
	array_for_each(const struct ir_block, block, function->blocks) {
		if (block->closes_loop && block->edge_count == 1) {
			struct ir_block *header =
				ir_block(function, ir_edge_target(function, block->first_edge));

			header->is_loop_test = header->edge_count > 1;
		}
	}
	for (guint i = function->sites->len; i-- > 0;) {
		struct ir_site *site = &g_array_index(function->sites, struct ir_site, i);
		void *later = NULL;

		g_hash_table_steal_extended(function->sites_by_place, site->place, NULL, &later);
		g_hash_table_insert(function->sites_by_place, (void *)site->place,
				    g_slist_prepend(later, site));
	}
	if (function->blocks->len)
		mark_ordinary_blocks(function);
	return true;
}

static bool is_static(const char *linkage)
{
	return g_str_has_prefix(linkage, "internal ") || g_str_has_prefix(linkage, "private ");
}

static struct ir_function *start_function(const struct parser *parser, const char *header)
{
	struct ir_function *function = g_new(struct ir_function, 1);

	*function = (struct ir_function){
		.name = keep_name(parser, after(header, " @") ?: ""),
		.source = parser->source,
		/* LLVM prints the GUID with a sign, and the conversion wraps it back around. */
		.guid = number_at(after(node_after(parser, header, "!guid !"), "i64 ")),
		.is_static = is_static(header),
		.is_available_externally = g_str_has_prefix(header, "available_externally "),
		.blocks = array_new(struct ir_block),
		.counters = array_new(struct ir_counter),
		.sites = array_new(struct ir_site),
		.edges = array_new(uint32_t),
		.places = g_ptr_array_new_with_free_func(free_place),
		.place_set = g_hash_table_new(hash_place, places_equal),
		.sites_by_place =
			g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_slist_free),
	};
	return function;
}

void ir_function_free(struct ir_function *function)
{
	g_array_unref(function->blocks);
	g_array_unref(function->counters);
	g_array_unref(function->sites);
	g_array_unref(function->edges);
	g_hash_table_unref(function->sites_by_place);
	g_hash_table_unref(function->place_set);
	g_ptr_array_unref(function->places);
	g_free(function);
}

/* Leaves `*line` at the last line of the function. */
static bool parse_function(struct parser *parser, char ***line, struct ir_module *module,
			   GError **error)
{
	owned(ir_function) function = start_function(parser, after(**line, "define "));
	g_autoptr(GHashTable) labels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GPtrArray) targets = g_ptr_array_new_with_free_func(g_free);

	parser->function = function;
	parser->labels = labels;
	parser->targets = targets;
	parser->definitions++;
	while (*++*line && ***line != '}') {
		const char *text = **line + strspn(**line, " \t");

		if (!*text || *text == ';' || *text == '#')
			continue;
		if (text == **line || function->blocks->len == 0)
			add_block(parser, **line);
		if (text != **line && !add_instruction(parser, text, error))
			return false;
	}
	if (!**line)
		return fail(error, "it is cut short in %s", function->name);
	if (!connect_function(parser, error))
		return false;
	if (function->counters->len && !function->guid)
		return fail(error, "%s has no GUID, so it is cut short or was compiled otherwise",
			    function->name);
	if (function->counters->len)
		g_ptr_array_add(module->functions, g_steal_pointer(&function));
	return true;
}

static void parse_global(const struct parser *parser, const char *line, struct ir_module *module)
{
	const char *linkage = after(line, " = "), *type = after(linkage, "alias ");
	const char *target = after(type, ", ptr @");

	/* The word "alias" inside a string constant is not a definition. */
	if (target && !memchr(linkage, '"', type - linkage)) {
		struct ir_alias alias = {keep_name(parser, line + 1), keep_name(parser, target),
					 is_static(linkage)};

		g_array_append_val(module->aliases, alias);
	}
}

/* A switch spans several lines. Its later lines are indented further, or close with a bracket. */
static bool continues_instruction(const char *line)
{
	return g_str_has_prefix(line, "  ]") ||
	       (g_str_has_prefix(line, "    ") && line[strspn(line, " ")] != '#');
}

/* Returns one line for each instruction, and a final NULL. */
static GPtrArray *split_lines(char *text)
{
	GPtrArray *lines = g_ptr_array_new();

	g_ptr_array_add(lines, text);
	for (char *end = text; (end = strchr(end, '\n')); end++) {
		if (end > text && end[-1] == '\r')
			end[-1] = ' ';
		*end = continues_instruction(end + 1) ? ' ' : '\0';
		if (!*end)
			g_ptr_array_add(lines, end + 1);
	}
	g_ptr_array_add(lines, NULL);
	return lines;
}

bool ir_parse(char *text, GStringChunk *strings, struct ir_module *module, GError **error)
{
	g_autoptr(GPtrArray) lines = split_lines(text);
	g_autoptr(GHashTable) metadata = g_hash_table_new(NULL, NULL);
	struct parser parser = {.strings = strings, .metadata = metadata};
	bool has_debug_info = false;

	for (char **line = (char **)lines->pdata; *line; line++) {
		if (**line == '!' && g_ascii_isdigit((*line)[1]))
			g_hash_table_insert(metadata, GSIZE_TO_POINTER(number_at(*line + 1)),
					    (void *)after(*line, " = "));
		else if (g_str_has_prefix(*line, "source_filename = "))
			parser.source = keep_name(&parser, after(*line, " = "));
		if (strstr(*line, " = distinct !DISubprogram("))
			g_hash_table_add(module->described, (char *)keep_name(&parser, after(*line, "linkageName: ") ?: after(*line, "name: ") ?: ""));
		has_debug_info |= g_str_has_prefix(*line, "!llvm.dbg.cu ");
	}
	if (!parser.source)
		return fail(error, "it is not LLVM's IR as text");
	for (char **line = (char **)lines->pdata; *line; line++) {
		if (**line == '@')
			parse_global(&parser, *line, module);
		else if (g_str_has_prefix(*line, "define ") &&
			 !parse_function(&parser, &line, module, error))
			return false;
	}
	if (parser.definitions && module->functions->len == 0)
		return fail(error, "it has no counters");
	return !parser.definitions || has_debug_info || fail(error, "it has no debug info");
}
