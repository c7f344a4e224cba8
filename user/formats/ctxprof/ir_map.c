#include "formats/ctxprof/ir_map.h"

#include <fts.h>

#include "base/input.h"
#include "formats/ctxprof/ir_parse.h"

#define IR_SIZE_LIMIT ((size_t)2 << 30)
#define RECIPE                                                                                     \
	"compile each source with its usual flags and -g -flto=thin -mllvm "                       \
	"-use-ctx-profile=EMPTY -S -emit-llvm"

/* One definition of a name, which may be a function's own or an alias. */
struct name {
	const char *source; /* NULL unless it is static. */
	uint64_t guid;
};

struct ir_map {
	GStringChunk *strings;
	GHashTable *functions; /* By GUID. */
	GHashTable *names;     /* Maps a name to a GArray of struct name. */
	GHashTable *described;
};

static struct ir_map *ir_map_new(void)
{
	struct ir_map *map = g_new(struct ir_map, 1);

	*map = (struct ir_map){
		g_string_chunk_new(1 << 16),
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)ir_function_free),
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref),
		g_hash_table_new(g_str_hash, g_str_equal),
	};
	return map;
}

void ir_map_free(struct ir_map *map)
{
	g_hash_table_unref(map->described);
	g_hash_table_unref(map->names);
	g_hash_table_unref(map->functions);
	g_string_chunk_free(map->strings);
	g_free(map);
}

/* How many bytes two paths have in common at their ends, in whole components. */
static size_t common_ending(const char *a, const char *b)
{
	size_t left = strlen(a), right = strlen(b), common = 0;

	for (size_t length = 1; left && right && a[--left] == b[--right]; length++) {
		if ((!left || a[left - 1] == '/') && (!right || b[right - 1] == '/'))
			common = length + (!left && !right);
	}
	return common;
}

static struct ir_function *function_of(const struct ir_map *map, uint64_t guid)
{
	return g_hash_table_lookup(map->functions, GSIZE_TO_POINTER(guid));
}

static const struct ir_function *find(const struct ir_map *map, const char *text,
				      const char *source, bool is_exact)
{
	const GArray *names = g_hash_table_lookup(map->names, text);
	const struct name *best = NULL;
	size_t best_score = 0;

	if (!names)
		return NULL;
	array_for_each(const struct name, name, names) {
		size_t score = !name->source ? 1
			       : is_exact    ? 2 * (name->source == source)
					     : 2 * common_ending(name->source, source);

		if (score > best_score) {
			best = name;
			best_score = score;
		}
	}
	return best ? function_of(map, best->guid) : NULL;
}

const struct ir_function *ir_map_find(const struct ir_map *map, const char *name,
				      const char *source)
{
	return find(map, name, source, false);
}

bool ir_map_only_inlines(const struct ir_map *map, const char *name)
{
	return g_hash_table_contains(map->described, name) &&
	       !g_hash_table_contains(map->names, name);
}

static void add_name(struct ir_map *map, const char *text, bool is_static,
		     const struct ir_function *function)
{
	GArray *names = g_hash_table_lookup(map->names, text);
	struct name name = {is_static ? function->source : NULL, function->guid};

	if (!names) {
		names = array_new(struct name);
		g_hash_table_insert(map->names, (char *)text, names);
	} else if (g_array_index(names, struct name, names->len - 1).guid == name.guid) {
		return;
	}
	g_array_append_val(names, name);
}

/* If several files define an inline function, the first definition is kept, as a linker would. */
static void add_function(struct ir_map *map, struct ir_function *added)
{
	struct ir_function *known = function_of(map, added->guid);
	bool replaces =
		!known || (known->is_available_externally && !added->is_available_externally);

	if (known) {
		struct ir_function *kept = replaces ? added : known;

		kept->has_other_cfgs = known->has_other_cfgs || known->hash != added->hash;
		kept->counter_count = MAX(known->counter_count, added->counter_count);
	}
	add_name(map, added->name, added->is_static, added);
	if (replaces)
		g_hash_table_insert(map->functions, GSIZE_TO_POINTER(added->guid), added);
	else
		ir_function_free(added);
}

static bool add_text(struct ir_map *map, char *text, GError **error)
{
	g_autoptr(GPtrArray) functions = g_ptr_array_new();
	g_autoptr(GArray) aliases = array_new(struct ir_alias);
	bool ok = ir_parse(text, map->strings,
			   &(struct ir_module){functions, aliases, map->described}, error);
	g_autoptr(GHashTable) by_name = g_hash_table_new(NULL, NULL);

	pointers_for_each(struct ir_function, function, functions)
		g_hash_table_insert(by_name, (char *)function->name, function);
	array_for_each(const struct ir_alias, alias, aliases) {
		const struct ir_function *target = g_hash_table_lookup(by_name, alias->target);

		if (target)
			add_name(map, alias->name, alias->is_static, target);
	}
	pointers_for_each(struct ir_function, function, functions)
		add_function(map, function);
	return ok;
}

static void link_sites(const struct ir_map *map)
{
	GHashTableIter iterator;
	void *value;

	g_hash_table_iter_init(&iterator, map->functions);
	while (g_hash_table_iter_next(&iterator, NULL, &value)) {
		const struct ir_function *function = value;

		array_for_each(struct ir_site, site, function->sites) {
			if (site->callee_name)
				site->callee = find(map, site->callee_name, function->source, true);
		}
	}
}

struct ir_map *ir_map_of_text(char *text, GError **error)
{
	owned(ir_map) map = ir_map_new();

	if (!add_text(map, text, error))
		return NULL;
	link_sites(map);
	return g_steal_pointer(&map);
}

static bool add_file(struct ir_map *map, const char *path, GError **error)
{
	g_autoptr(GError) fault = NULL;
	GBytes *content = input_read(path, IR_SIZE_LIMIT, error);

	if (!content)
		return false;

	g_autoptr(GByteArray) text = g_bytes_unref_to_array(content);

	g_byte_array_append(text, (const uint8_t *)"", 1);
	return add_text(map, (char *)text->data, &fault) ||
	       fail(error, "cannot use %s in an IR map: %s; " RECIPE, path, fault->message);
}

static int compare_files(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool add_files(struct ir_map *map, FTS *walk, GError **error)
{
	for (const FTSENT *file; (file = fts_read(walk));) {
		if (file->fts_errno)
			return fail(error,
				    "cannot read %s: %s; give --ir-map a directory of .ll files",
				    file->fts_path, g_strerror(file->fts_errno));
		if (file->fts_info == FTS_F && g_str_has_suffix(file->fts_name, ".ll") &&
		    !add_file(map, file->fts_path, error))
			return false;
	}
	return true;
}

struct ir_map *ir_map_open(const char *directory, GError **error)
{
	owned(ir_map) map = ir_map_new();
	FTS *walk = fts_open((char *[]){(char *)directory, NULL}, FTS_LOGICAL, compare_files);

	if (!walk)
		return fail_null(error, "cannot read the IR map '%s': %m", directory);

	bool ok = add_files(map, walk, error);

	fts_close(walk);
	if (!ok)
		return NULL;
	if (g_hash_table_size(map->functions) == 0)
		return fail_null(error, "%s has no .ll file with a function in it; " RECIPE,
				 directory);
	link_sites(map);
	return g_steal_pointer(&map);
}
