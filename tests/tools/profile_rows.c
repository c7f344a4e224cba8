/* profile_rows FILE: prints the modules, notes, losses and raw tables of a profile, as JSON. */
#include <err.h>
#include <jansson.h>

#include "profile/file.h"

static json_t *rows_of(const struct table *table)
{
	json_t *rows = json_array();

	for (size_t i = 0; i < table->rows->len; i++) {
		json_t *row = json_array();

		for (unsigned word = 0; word < table->words; word++)
			json_array_append_new(row, json_integer(table_row(table, i)[word]));
		json_array_append_new(rows, row);
	}
	return rows;
}

static json_t *describe(const struct module *module)
{
	json_t *symbols = json_array();

	array_for_each(const struct symbol, symbol, module->symbols)
		json_array_append_new(
			symbols, json_pack("[Iss]", symbol->address, symbol->name, symbol->note));
	return json_pack("{s:s, s:o}", "path", module->path, "symbols", symbols);
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	owned(profile) profile = argc == 2 ? profile_read(argv[1], &error) : NULL;
	json_auto_t *modules = json_array();
	json_auto_t *losses = json_object();
	json_auto_t *all = json_pack("{s:O, s:O}", "modules", modules, "losses", losses);

	if (!profile)
		errx(1, "%s", error ? error->message : "usage: profile_rows FILE");
	pointers_for_each(const struct module, module, profile->modules)
		json_array_append_new(modules, describe(module));
	for (size_t i = 0; i < table_kind_count; i++)
		json_object_set_new(all, table_kinds[i].name,
				    rows_of(profile_table(profile, &table_kinds[i])));
	for (size_t i = 0; i < LOSS_COUNT; i++)
		json_object_set_new(losses, loss_names[i], json_integer(profile->losses[i]));
	return json_dumpf(all, stdout, JSON_COMPACT);
}
