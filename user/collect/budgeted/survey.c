#include "collect/budgeted/survey.h"

/* Distances are counted in functions, and all beyond this are treated alike. */
#define FARTHEST 255

struct survey *survey_new(struct probe_set *set)
{
	struct survey *survey = g_new(struct survey, 1);
	uint32_t count = binary_functions(set->image->binary)->len;

	*survey = (struct survey){set, g_new0(struct surveyed_function, count), count,
				  array_new(uint32_t)};
	return survey;
}

void survey_free(struct survey *survey)
{
	g_array_unref(survey->queue);
	g_free(survey->functions);
	g_free(survey);
}

static const struct function *function_at(const struct survey *survey, uint32_t index)
{
	return &g_array_index(binary_functions(survey->set->image->binary), struct function, index);
}

void survey_see_branch(struct survey *survey, const struct sampled_branch *branch)
{
	uint64_t address = location_address(branch->to);
	const struct function *function = binary_function_at(survey->set->image->binary, address);

	if (function)
		survey->functions[function - function_at(survey, 0)].was_sampled = true;
}

static bool has_run(const struct survey *survey, uint32_t index)
{
	const struct surveyed_function *function = &survey->functions[index];

	return function->was_sampled || (function->is_planned && function->site != NO_SITE &&
					 survey->set->probes[function->site].hits > 0);
}

static bool can_have_probe(const struct survey *survey, uint32_t index)
{
	const struct surveyed_function *function = &survey->functions[index];

	if (!function->is_planned)
		return survey->set->chosen[index];
	return function->site != NO_SITE && !probe_set_state(survey->set, function->site)->shard &&
	       !probe_set_state(survey->set, function->site)->was_refused;
}

static uint8_t *distances_to_running_code(const struct survey *survey)
{
	uint8_t *distances = g_malloc(survey->count);
	unsigned distance = FARTHEST;

	for (uint32_t i = 0; i < survey->count; i++)
		distances[i] = distance = has_run(survey, i) ? 0 : MIN(distance + 1, FARTHEST);
	for (uint32_t i = survey->count; i-- > 0;)
		distances[i] = distance = MIN(distances[i], distance + 1);
	return distances;
}

/*
 * Linkers keep a source file's functions together, so a function beside one that ran is likely to
 * run too. This is a counting sort by that distance.
 */
void survey_refill(struct survey *survey)
{
	g_autofree uint8_t *distances = distances_to_running_code(survey);
	uint32_t places[FARTHEST + 1] = {0}, total = 0;

	for (uint32_t i = 0; i < survey->count; i++) {
		distances[i] = can_have_probe(survey, i) ? distances[i] : 0;
		places[distances[i]]++;
	}
	for (unsigned distance = FARTHEST; distance > 0; distance--) {
		total += places[distance];
		places[distance] = total - places[distance];
	}
	g_array_set_size(survey->queue, total);
	for (uint32_t i = 0; i < survey->count; i++) {
		if (distances[i])
			g_array_index(survey->queue, uint32_t, places[distances[i]]++) = i;
	}
}

/* The site of a function that may have a probe and has none now; else NO_SITE. */
static uint32_t free_site(struct survey *survey, uint32_t index)
{
	struct surveyed_function *function = &survey->functions[index];

	if (!can_have_probe(survey, index))
		return NO_SITE;
	if (!function->is_planned)
		function->site = probe_set_choose(survey->set, function_at(survey, index));
	function->is_planned = true;
	return function->site;
}

GArray *survey_next_sites(struct survey *survey, unsigned count)
{
	GArray *sites = array_new(uint32_t), *queue = survey->queue;

	while (sites->len < count && queue->len > 0) {
		uint32_t site = free_site(survey, g_array_index(queue, uint32_t, queue->len - 1));

		g_array_set_size(queue, queue->len - 1);
		if (site != NO_SITE)
			g_array_append_val(sites, site);
	}
	return sites;
}
