#include "cli/binary_list.h"

#include <fts.h>
#include <sys/stat.h>

#include "binary/sections.h"
#include "formats/bolt/input.h"

/* As in libz.so.1.2, libpython3.11.so.1.0, librustc_driver-8f6e1c2a.so and server-2.4. */
#define VERSION "(-[0-9a-f]{8,}|[-.]?[0-9][0-9.]*)?\\.so(\\.[0-9].*)?$|[-_]v?[0-9][0-9.]*$"

struct item {
	char *path, *id, *loaded_hash;
	bool is_named, is_used;
	bool is_rewritten, has_symbols;
};

struct binary_list {
	GArray *items;
};

static void add_file(struct binary_list *list, struct binary *binary, bool is_named)
{
	struct item item = {.is_named = is_named};

	/* A debug file has the id of its program, but none of the code. */
	if (binary_is_debug_only(binary) && !is_named)
		return;
	item.path = g_strdup(binary_path(binary));
	item.id = g_strdup(binary_id(binary));
	item.loaded_hash = g_strdup(binary_loaded_hash(binary));
	item.is_rewritten = bolt_has_rewritten(binary);
	item.has_symbols = section_of_type(binary_elf(binary), SHT_SYMTAB, NULL);
	g_array_append_val(list->items, item);
}

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool add_folder(struct binary_list *list, char *path, GError **error)
{
	FTS *walk = fts_open((char *[]){path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR,
			     compare_entries);

	if (!walk || access(path, R_OK | X_OK) != 0) {
		fail(error, "cannot open %s: %m", path);
		g_clear_pointer(&walk, fts_close);
		return false;
	}
	for (const FTSENT *entry; (entry = fts_read(walk));) {
		owned(binary) binary = g_file_test(entry->fts_path, G_FILE_TEST_IS_REGULAR)
					       ? binary_open(entry->fts_path, NULL)
					       : NULL;

		if (binary)
			add_file(list, binary, false);
	}
	fts_close(walk);
	return true;
}

static bool add_path(struct binary_list *list, char *path, GError **error)
{
	if (g_file_test(path, G_FILE_TEST_IS_DIR))
		return add_folder(list, path, error);

	owned(binary) binary = binary_open(path, error);
	if (binary)
		add_file(list, binary, true);
	return binary;
}

struct binary_list *binary_list_new(char *const *paths, GError **error)
{
	owned(binary_list) list = g_new(struct binary_list, 1);

	list->items = array_new(struct item);
	for (; paths && *paths; paths++) {
		if (!add_path(list, *paths, error))
			return NULL;
	}
	return g_steal_pointer(&list);
}

void binary_list_free(struct binary_list *list)
{
	array_for_each(struct item, item, list->items) {
		g_free(item->path);
		g_free(item->id);
		g_free(item->loaded_hash);
	}
	g_array_unref(list->items);
	g_free(list);
}

static char *stem_of(const char *path)
{
	static GRegex *version;
	g_autofree char *name = g_path_get_basename(path);

	version = version ?: g_regex_new(VERSION, G_REGEX_RAW, 0, NULL);
	return g_regex_replace_literal(version, name, -1, 0, strstr(name, ".so") ? ".so" : "", 0,
				       NULL);
}

bool have_same_stem(const char *path, const char *other)
{
	g_autofree char *stem = stem_of(path), *other_stem = stem_of(other);

	return g_strcmp0(stem, other_stem) == 0;
}

static const char *file_name(const char *path)
{
	return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

/* Scores how well a file fits a module. 0 means that it does not fit at all. */
typedef int scorer(const struct item *item, const struct module *module);

/*
 * Returns the path of the best file. `rival` is set to another build with the same score, if there
 * is one.
 */
static const char *find(struct binary_list *list, scorer *fit, const struct module *module,
			const char **rival)
{
	struct item *best = NULL;
	int best_score = 0;

	*rival = NULL;
	array_for_each(struct item, item, list->items) {
		int score = fit(item, module);

		score = score ? 2 * score + item->has_symbols : 0;
		if (score > best_score) {
			best = item;
			best_score = score;
			*rival = NULL;
		} else if (best && score == best_score && strcmp(item->id, best->id) != 0) {
			*rival = item->path;
		}
	}
	array_for_each(struct item, item, list->items)
		item->is_used |= best && strcmp(item->id, best->id) == 0;
	return best ? best->path : NULL;
}

static int fit_as_build(const struct item *item, const struct module *module)
{
	return strcmp(item->id, module->id) == 0 ||
	       (module->loaded_hash && g_strcmp0(item->loaded_hash, module->loaded_hash) == 0);
}

const char *binary_list_find_build(struct binary_list *list, const struct module *module)
{
	const char *rival;

	return find(list, fit_as_build, module, &rival);
}

static int fit_as_original(const struct item *item, const struct module *module)
{
	if (item->is_rewritten || !bolt_ids_are_related(item->id, module->id))
		return 0;
	return 1 + have_same_stem(item->path, module->path);
}

const char *binary_list_find_original(struct binary_list *list, const struct module *module)
{
	/* Only files without build ids can tie. Nothing tells those apart, so neither is chosen. */
	const char *rival, *found = find(list, fit_as_original, module, &rival);

	return rival ? NULL : found;
}

static int fit_as_successor(const struct item *item, const struct module *module)
{
	if (item->is_rewritten && !item->is_named)
		return 0;
	if (strcmp(file_name(item->path), file_name(module->path)) == 0)
		return 3;
	if (have_same_stem(item->path, module->path))
		return 2;
	return module->is_main && item->is_named && !strstr(file_name(item->path), ".so");
}

const char *binary_list_find_successor(struct binary_list *list, const struct module *module,
				       GError **error)
{
	const char *rival, *found = find(list, fit_as_successor, module, &rival);

	if (rival)
		return fail_null(error, "both %s and %s may be the new %s; give --for only one",
				 found, rival, file_name(module->path));
	return found ?: fail_null(error, "--for names no build of %s", file_name(module->path));
}

const char *binary_list_unused(const struct binary_list *list)
{
	array_for_each(const struct item, item, list->items) {
		if (item->is_named && !item->is_used)
			return item->path;
	}
	return NULL;
}
