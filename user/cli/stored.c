#include "cli/stored.h"

#include <string.h>

#include "service/store.h"

void stored_options_done(struct stored_options *options)
{
	g_free(options->unit);
	g_free(options->build_id);
	g_free(options->since);
	g_free(options->store);
	g_free(options->config);
}

bool stored_options_select(const struct stored_options *options)
{
	return options->unit || options->build_id || options->since;
}

struct config *stored_config(const struct stored_options *options, GError **error)
{
	struct config *config = config_read_optional(options->config, error);

	if (config && options->store) {
		g_free(config->store);
		config->store = g_strdup(options->store);
	}
	return config;
}

static bool parse_selection(const struct stored_options *options, struct selection *selection,
			    GError **error)
{
	g_autofree char *id = options->build_id ? g_ascii_strdown(options->build_id, -1) : NULL;
	uint64_t ns;

	*selection = (struct selection){.unit = options->unit, .build_id = options->build_id};
	if (id && !is_build_id(id))
		return fail_usage(error, "'%s' is not a build id; 'bpfprof list' shows them",
				  options->build_id);
	if (!options->since)
		return true;
	if (!parse_duration(options->since, &ns, error))
		return false;
	selection->since = saturating_subtract(clock_ns(CLOCK_REALTIME), ns) / NS_PER_SECOND;
	return true;
}

static bool list_store(struct stored *stored, const struct selection *selection, GError **error)
{
	stored->lock = store_lock_for_reading(stored->place, error);

	g_autoptr(GPtrArray) all = stored->lock >= 0 ? store_windows(stored->place, error) : NULL;
	if (!all)
		return false;
	stored->windows = windows_new();
	g_ptr_array_set_free_func(all, NULL);
	for (unsigned i = 0; i < all->len; i++) {
		if (selection_has(selection, all->pdata[i]))
			g_ptr_array_add(stored->windows, all->pdata[i]);
		else
			window_file_free(all->pdata[i]);
	}
	return true;
}

struct stored *stored_open(const struct stored_options *options, GError **error)
{
	struct selection selection;
	owned(config) config =
		parse_selection(options, &selection, error) ? stored_config(options, error) : NULL;
	if (!config)
		return NULL;

	owned(stored) stored = g_new(struct stored, 1);
	*stored = (struct stored){.place = g_strdup(config->store), .lock = -1};
	return list_store(stored, &selection, error) ? g_steal_pointer(&stored) : NULL;
}

void stored_free(struct stored *stored)
{
	g_clear_pointer(&stored->windows, g_ptr_array_unref);
	close_fd(&stored->lock);
	g_free(stored->place);
	g_free(stored);
}
