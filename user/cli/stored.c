#include "cli/stored.h"

#include <string.h>

#include "base/log.h"
#include "service/s3/keys.h"
#include "service/store.h"

void stored_options_done(struct stored_options *options)
{
	g_free(options->unit);
	g_free(options->build_id);
	g_free(options->since);
	g_free(options->until);
	g_free(options->store);
	g_free(options->config);
}

bool stored_options_select(const struct stored_options *options)
{
	return options->unit || options->build_id || options->since || options->until ||
	       options->within.start || options->within.end;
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

static bool parse_times(const struct stored_options *options, struct selection *selection,
			GError **error)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_local();
	struct period since = {0}, until = {0, INT64_MAX};

	if ((options->since && !parse_date(options->since, now, &since, error)) ||
	    (options->until && !parse_date(options->until, now, &until, error)))
		return false;
	selection->since = MAX(MAX(since.start, options->within.start), 0);
	until.end = MIN(until.end, options->within.end ?: INT64_MAX);
	selection->until = until.end == INT64_MAX ? 0 : MAX(until.end, 1);
	return !selection->until || selection->since < selection->until ||
	       fail_usage(error,
			  "the period from %s until %s is empty; give the earlier time first",
			  format_date(selection->since).text, format_date(selection->until).text);
}

static bool parse_selection(const struct stored_options *options, struct selection *selection,
			    GError **error)
{
	g_autofree char *id = options->build_id ? g_ascii_strdown(options->build_id, -1) : NULL;

	*selection = (struct selection){.unit = options->unit, .build_id = options->build_id};
	if (id && !is_build_id(id))
		return fail_usage(error, "'%s' is not a build id; 'bpfprof list' shows them",
				  options->build_id);
	return parse_times(options, selection, error);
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

static bool list_bucket(struct stored *stored, const struct s3_config *config,
			const struct selection *selection, GError **error)
{
	stored->bucket = bucket_open(config, stored->place, error);
	if (stored->bucket)
		stored->windows = bucket_windows(stored->bucket, selection, stored->others, error);
	return stored->windows;
}

struct stored *stored_open(const struct stored_options *options, const char *url, GError **error)
{
	struct selection selection;
	owned(config) config =
		parse_selection(options, &selection, error) ? stored_config(options, error) : NULL;
	if (!config)
		return NULL;

	owned(stored) stored = g_new(struct stored, 1);
	*stored = (struct stored){
		.place = g_strdup(url ?: config->store),
		.lock = -1,
		.others = g_ptr_array_new_with_free_func(g_free),
	};
	/*
	 * If the environment names another server, the host's configured upload keys must not be
	 * sent to it.
	 */
	bool is_elsewhere = !options->config && aws_variable("AWS_ENDPOINT_URL");
	bool ok = url ? list_bucket(stored, is_elsewhere ? &(struct s3_config){0} : &config->s3,
				    &selection, error)
		      : list_store(stored, &selection, error);
	return ok ? g_steal_pointer(&stored) : NULL;
}

GPtrArray *stored_sample(struct stored *stored, unsigned most)
{
	GPtrArray *keys = g_ptr_array_new();

	windows_sort_by_end(stored->windows);
	pointers_for_each(const struct window_file, window, stored->windows)
		g_ptr_array_add(keys, window->path);
	g_ptr_array_extend(keys, stored->others, NULL, NULL);
	if (!most || keys->len <= most)
		return keys;

	/*
	 * The keys are cut into `most` stretches, and one is picked from each at random. A fixed
	 * stride could keep landing on the same host.
	 */
	g_autoptr(GRand) random = g_rand_new_with_seed(0);
	for (uint64_t i = 0; i < most; i++)
		keys->pdata[i] = keys->pdata[g_rand_int_range(random, i * keys->len / most,
							      (i + 1) * keys->len / most)];
	log_info("taking %s of the %s profiles at %s", format_count(most).text,
		 format_count(keys->len).text, stored->place);
	g_ptr_array_set_size(keys, most);
	return keys;
}

void stored_free(struct stored *stored)
{
	g_clear_pointer(&stored->windows, g_ptr_array_unref);
	close_fd(&stored->lock);
	bucket_cleanup(&stored->bucket);
	g_ptr_array_unref(stored->others);
	g_free(stored->place);
	g_free(stored);
}
