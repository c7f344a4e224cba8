#include "formats/ctxprof/ir_counters.h"

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "formats/ctxprof/ir_fit.h"
#include "formats/ctxprof/ir_match.h"

/* Calls that the optimizer removed entirely are followed to this depth. */
#define MAX_REMOVED_DEPTH 3

/*
 * A function does not fit the map if the IR lacks this share of its places. With too few places, no
 * verdict is given.
 */
#define MOST_UNMATCHED 0.6
#define FEWEST_PLACES_TO_JUDGE 4

struct exporter {
	struct forest *forest;
	struct matcher *matcher;
	bool is_exact;
	GHashTable *exported; /* A set of struct ir_function. */
};

static void export_activation(void *data, const struct activation *activation, struct slot slot);
static void export_body(struct exporter *exporter, const struct body *body, double entries,
			struct slot slot, unsigned removed_depth);

static struct slot add_counters(struct exporter *exporter, const struct ir_function *function,
				const uint64_t *blocks, struct slot slot)
{
	g_autofree uint64_t *counters = g_new0(uint64_t, function->counter_count);

	/*
	 * A select becomes a conditional move, which leaves no count. Even odds are the safest
	 * guess.
	 */
	array_for_each(const struct ir_counter, counter, function->counters)
		counters[counter->number] = blocks[counter->block] / (counter->is_select ? 2 : 1);
	g_hash_table_add(exporter->exported, (void *)function);
	return forest_add(exporter->forest, slot, function->guid, counters,
			  function->counter_count);
}

/*
 * clang takes a function that the profile lacks for cold, so one that was optimized away gets
 * counters too.
 */
static void export_removed_call(struct exporter *exporter, const struct ir_function *function,
				uint64_t entries, struct slot slot, unsigned removed_depth)
{
	owned(body) body = body_new(function);

	body_collect_evidence(body);
	export_body(exporter, body, entries, slot, removed_depth);
}

static void export_inlined(struct exporter *exporter, const GSList *bodies, struct slot slot)
{
	for (; bodies; bodies = bodies->next) {
		const struct body *body = bodies->data;

		if (body->has_run)
			export_body(exporter, body, COUNT_UNKNOWN, slot, 0);
	}
}

static void export_body(struct exporter *exporter, const struct body *body, double entries,
			struct slot slot, unsigned removed_depth)
{
	const struct ir_function *function = body->function;
	g_autofree uint64_t *blocks = body_fit(body, entries, exporter->is_exact);

	slot = add_counters(exporter, function, blocks, slot);
	export_inlined(exporter, body->sites[function->sites->len].inlined, slot);
	array_for_each(const struct ir_site, site, function->sites) {
		const struct site_tally *tally = &body->sites[ir_site_index(function, site)];
		const struct body *inlined = body_sole_inlined(body, site);

		slot.site = site->number;
		if (inlined && blocks[site->block])
			export_body(exporter, inlined, blocks[site->block], slot, 0);
		else if (tally->is_seen)
			export_inlined(exporter, tally->inlined, slot);
		else if (blocks[site->block] && site->callee && site->callee != function &&
			 removed_depth < MAX_REMOVED_DEPTH)
			export_removed_call(exporter, site->callee, blocks[site->block], slot,
					    removed_depth + 1);
	}
	array_for_each(const struct body_call, call, body->calls) {
		slot.site = call->site;
		export_activation(exporter, call->callee, slot);
	}
}

static void export_activation(void *data, const struct activation *activation, struct slot slot)
{
	struct exporter *exporter = data;

	if (matcher_function(exporter->matcher, activation->code)) {
		owned(body) body = matcher_match(exporter->matcher, activation);

		body_collect_evidence(body);
		export_body(exporter, body, activation->entries, slot, 0);
		return;
	}
	/*
	 * A function that the map lacks is left out. We do not know how many counters it has, and
	 * clang would read past the end of too short a list.
	 */
	slot.caller = NULL;
	activation_for_each_child(child, activation)
		export_activation(exporter, child, slot);
}

/* Counts some functions, and remembers one as an example. */
struct examples {
	unsigned count;
	const char *name;
};

static void note_example(struct examples *examples, const char *name)
{
	if (examples->count++ == 0 || strcmp(name, examples->name) < 0)
		examples->name = name;
}

static void warn_of(struct examples examples, const char *what)
{
	g_autofree char *name = examples.count ? text_demangle(examples.name) : NULL;

	if (name)
		log_warning("%u function%s that ran, such as %.100s, %s", examples.count,
			    plural(examples.count), name, what);
}

static bool is_poor_match(struct mismatch mismatch)
{
	return mismatch.places >= FEWEST_PLACES_TO_JUDGE &&
	       mismatch.unmatched > MOST_UNMATCHED * mismatch.places;
}

static void warn_of_gaps(const struct exporter *exporter)
{
	struct matcher *matcher = exporter->matcher;
	g_autoptr(GList) exported = g_hash_table_get_keys(exporter->exported);
	struct examples missing = {0}, changed = {0}, without_blocks = {0}, varying = {0};
	struct activation rest;

	pointers_for_each(struct code, code, matcher->program->codes) {
		const struct ir_function *function = matcher_function(matcher, code);

		if (is_poor_match(matcher_mismatch(matcher, code)))
			note_example(&changed, code->name);
		else if (function && code->is_claimed && !code->has_blocks &&
			 function->blocks->len > 1)
			note_example(&without_blocks, code->name);
		else if (!function && activation_of_rest(code, &rest) &&
			 !ir_map_only_inlines(matcher->map, code->name) &&
			 *debug_info_unit_name(matcher->info, code->function->address))
			note_example(&missing, code->name);
	}
	for (const GList *item = exported; item; item = item->next) {
		const struct ir_function *function = item->data;

		if (function->has_other_cfgs)
			note_example(&varying, function->name);
	}
	warn_of(missing,
		"cannot be found in the IR map, and a compile with this profile would take "
		"them for cold; add their sources to the map");
	warn_of(changed,
		"had other lines and columns than the IR map has, so their branches are guessed; "
		"use a binary that clang built from the same sources");
	warn_of(without_blocks, "had only calls counted, so their branches are guessed from those; "
				"--exact=edges counts branches");
	warn_of(varying, "have different blocks in different sources; their counters fit the first "
			 "of those in the map");
}

static bool check_fit(const struct exporter *exporter, const char *directory, GError **error)
{
	struct matcher *matcher = exporter->matcher;
	const char *path = binary_path(flow_binary(matcher->program->flow));
	struct mismatch total = {0};

	pointers_for_each(const struct code, code, matcher->program->codes) {
		total.places += matcher_mismatch(matcher, code).places;
		total.unmatched += matcher_mismatch(matcher, code).unmatched;
	}
	if (debug_info_fault(matcher->info))
		return fail(error, "cannot read the debug info of %s: %s", path,
			    debug_info_fault(matcher->info));
	if (!forest_has_roots(exporter->forest))
		return fail(
			error,
			"the IR map %s has no function of the call trees in %s; make it from the "
			"sources of that binary",
			directory, path);
	if (is_poor_match(total))
		return fail(
			error,
			"%.0f%% of the lines and columns that ran in %s are not in the IR map %s; "
			"make it from the same sources, with the same flags",
			100.0 * total.unmatched / total.places, path, directory);
	warn_of_gaps(exporter);
	return true;
}

bool forest_add_ir_counters(struct forest *forest, const struct activations *activations,
			    const char *map_directory, GError **error)
{
	struct program *program = activations->program;
	owned(debug_info) info = debug_info_open(flow_binary(program->flow), error);
	owned(ir_map) map = info ? ir_map_open(map_directory, error) : NULL;

	if (!map)
		return false;

	owned(matcher) matcher = matcher_new(program, map, info);
	g_autoptr(GHashTable) exported = g_hash_table_new(NULL, NULL);
	struct exporter exporter = {forest, matcher, !activations->is_sampled, exported};

	forest_export(activations, export_activation, &exporter);
	return check_fit(&exporter, map_directory, error);
}
