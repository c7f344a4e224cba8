/*
 * Optimized code gathers no feedback. So if the file marks a function as optimized, V8 never
 * corrects what it says about that function's calls. Where we are unsure of them, the function is
 * left unmarked, and V8 learns them as usual.
 */
#include "formats/wasm/write.h"

#include "formats/wasm/layout.h"
#include "wasm/calls.h"

/*
 * These are the counts for a direct call that no sample shows, by the callee's tier. V8 inlines a
 * call whose count is at least half of the callee's size.
 */
#define COUNT_IF_OPTIMIZED 10000
#define COUNT_IF_RAN 1
#define MAX_COUNT (INT32_MAX / 16) /* V8 computes scores from counts in an int. */

/*
 * With fewer branch records than this, a frequent target of an indirect call may have been missed.
 */
#define FEWEST_INDIRECT_RECORDS 8

struct call_case {
	uint64_t callee, count;
};

struct writer {
	const struct wasm_export *export;
	const uint8_t *tiers; /* The tier that the capture saw for each declared function. */
	/* V8 had optimized the current function with feedback on all its calls. */
	bool had_full_feedback;
	/* Brings the current function's counts within MAX_COUNT, and keeps their proportions. */
	double scale;
	GArray *cases;	  /* The callees of the current call site, with their counts. */
	uint64_t records; /* How many branch records those rest on. */
	bool was_inlined; /* V8 had inlined at least one of the callees. */
};

static void append_unsigned(GString *out, uint32_t number)
{
	for (; number >= 0x80; number >>= 7)
		g_string_append_c(out, number | 0x80);
	g_string_append_c(out, number);
}

static void append_signed(GString *out, uint32_t positive)
{
	for (; positive >= 0x40; positive >>= 7)
		g_string_append_c(out, positive | 0x80);
	g_string_append_c(out, positive);
}

static uint64_t estimate_of(const struct writer *writer, const struct sampled_branch *branch)
{
	const struct estimator *estimator = writer->export->estimator;
	struct sampled sampled = sampled_of_branch(estimator_rates(estimator), branch);

	return estimate_count(estimator, &sampled, writer->export->module);
}

static uint64_t count_of(const struct writer *writer, const struct sampled_branch *branch)
{
	double count = writer->scale * estimate_of(writer, branch);

	return CLAMP(count, 1, MAX_COUNT);
}

/* Returns 0 for a function that never ran, and for an import. */
static uint8_t tier_of(const struct writer *writer, uint32_t index)
{
	const struct wasm_module *file = writer->export->file;

	return wasm_module_function(file, index) ? writer->tiers[index - file->imports] : 0;
}

/*
 * Callees that never ran are left out. They can appear because V8 inlines the smallest functions
 * regardless.
 */
static bool add_case(struct writer *writer, location_t callee, uint64_t count)
{
	const struct call_case added = {wasm_function_of(callee), count};

	if (location_module(callee) != writer->export->module->number ||
	    !tier_of(writer, added.callee))
		return false;
	g_array_append_val(writer->cases, added);
	return true;
}

/* Among the function's calls. It is COUNT_IF_OPTIMIZED at least. */
static uint64_t highest_estimate(const struct writer *writer, location_t function)
{
	size_t rows;
	const struct sampled_branch *calls =
		table_range(&writer->export->profile->sampled_branches, function,
			    function + WASM_MAX_OFFSET, &rows);
	uint64_t count = COUNT_IF_OPTIMIZED;

	for (size_t i = 0; i < rows; i++)
		count = MAX(count, estimate_of(writer, &calls[i]));
	return count;
}

static int compare_cases(const void *a, const void *b)
{
	const struct call_case *left = a, *right = b;

	return compare_numbers(right->count, left->count);
}

/* Collects a case for each callee that was seen at the site, the most frequent first. */
static void gather_cases(struct writer *writer, location_t site, uint64_t if_inlined)
{
	const struct profile *profile = writer->export->profile;
	size_t inlining_rows, call_rows;
	const struct wasm_inlining *inlinings =
		table_range(&profile->wasm_inlinings, site, site + 1, &inlining_rows);
	const struct sampled_branch *calls =
		table_range(&profile->sampled_branches, site, site + 1, &call_rows);

	g_array_set_size(writer->cases, 0);
	writer->records = 0;
	writer->was_inlined = false;
	for (size_t i = 0; i < call_rows; i++) {
		if (add_case(writer, calls[i].to, count_of(writer, &calls[i])))
			writer->records = saturating_add(writer->records, calls[i].records);
	}
	for (size_t i = 0; i < inlining_rows; i++)
		writer->was_inlined |= add_case(writer, inlinings[i].callee, if_inlined);
	/*
	 * If a callee has both a measured count and an estimate, the stable sort keeps the measured
	 * one.
	 */
	array_sort_unique(writer->cases);
	g_array_sort(writer->cases, compare_cases);
}

static uint64_t direct_count(const struct writer *writer, uint32_t callee)
{
	uint8_t tier = tier_of(writer, callee);

	array_for_each(const struct call_case, seen, writer->cases) {
		if (seen->callee == callee)
			return seen->count;
	}
	if (tier == TIER_BYTE_BOTH)
		return COUNT_IF_OPTIMIZED;
	return tier ? COUNT_IF_RAN : 0;
}

/*
 * Some versions of V8 ignore the counts, and would spend their inlining budget on any call that has
 * a case.
 */
static bool deserves_case(const struct writer *writer, uint64_t count)
{
	return !writer->export->engine->ignores_call_counts || writer->was_inlined ||
	       (!writer->had_full_feedback && count > COUNT_IF_RAN);
}

/* False if the targets of an indirect call are not known. */
static bool settle_cases(struct writer *writer, const struct wasm_call *call)
{
	GArray *cases = writer->cases;

	if (call->kind == CALL_DIRECT) {
		const struct call_case only = {call->callee, direct_count(writer, call->callee)};

		g_array_set_size(cases, 0);
		if (deserves_case(writer, only.count))
			g_array_append_val(cases, only);
		return true;
	}
	/* V8's own feedback also has no cases for a site with too many targets. */
	if (cases->len > MAX_CASES)
		g_array_set_size(cases, writer->was_inlined ? MAX_CASES : 0);
	/* If V8 had full feedback and still did not inline the site, empty cases lose nothing. */
	return writer->was_inlined || writer->had_full_feedback ||
	       writer->records >= FEWEST_INDIRECT_RECORDS;
}

static void drop_calls_without_slots(GArray *calls, const struct engine *engine)
{
	size_t kept = 0;

	array_for_each(const struct wasm_call, call, calls) {
		if (call->kind != CALL_INDIRECT || engine->profiles_call_indirect)
			g_array_index(calls, struct wasm_call, kept++) = *call;
	}
	g_array_set_size(calls, kept);
}

static bool had_full_feedback(const struct writer *writer, location_t function)
{
	size_t count;
	const struct wasm_tier *tier =
		table_range(&writer->export->profile->wasm_tiers, function, function + 1, &count);

	return count > 0 && tier->informed;
}

static bool append_entry(struct writer *writer, uint32_t index, GArray *slots, GString *out)
{
	location_t function = wasm_location(writer->export->module->number, index, 0);
	uint64_t highest = highest_estimate(writer, function);
	/*
	 * A call that V8 had inlined leaves no branch records. V8 preferred it to the calls that
	 * remain, so it gets the highest of their counts.
	 */
	uint64_t if_inlined = MIN(highest, MAX_COUNT);
	size_t start = out->len;

	writer->scale = (double)if_inlined / highest;
	writer->had_full_feedback = had_full_feedback(writer, function);
	append_unsigned(out, index);
	append_unsigned(out, slots->len);
	array_for_each(const struct wasm_call, call, slots) {
		gather_cases(writer, function + call->offset, if_inlined);
		if (!settle_cases(writer, call)) {
			g_string_truncate(out, start);
			return false;
		}
		append_signed(out, writer->cases->len);
		array_for_each(const struct call_case, seen, writer->cases) {
			append_signed(out, seen->callee);
			append_signed(out, seen->count);
		}
	}
	append_unsigned(out, slots->len);
	array_for_each(const struct wasm_call, call, slots) {
		uint32_t indirect = call->kind == CALL_REF ? TARGET_CALL_REF : TARGET_CALL_INDIRECT;

		append_unsigned(out, call->kind == CALL_DIRECT ? call->callee : indirect);
	}
	return true;
}

static uint8_t *seen_tiers(const struct wasm_export *export)
{
	uint8_t *tiers = g_new0(uint8_t, export->file->functions->len);
	location_t first = location_make(export->module->number, 0);
	size_t count;
	const struct wasm_tier *rows =
		table_range(&export->profile->wasm_tiers, first, first + MAX_ADDRESS, &count);

	for (size_t i = 0; i < count; i++) {
		uint32_t index = wasm_function_of(rows[i].function);

		if (wasm_module_function(export->file, index))
			tiers[index - export->file->imports] |=
				rows[i].optimized ? TIER_BYTE_BOTH : TIER_BYTE_RAN;
	}
	return tiers;
}

struct wasm_tally wasm_write_profile(const struct wasm_export *export, GString *out)
{
	const struct wasm_module *file = export->file;
	g_autofree uint8_t *seen = seen_tiers(export);
	g_autofree uint8_t *tiers = g_memdup2(seen, file->functions->len);
	g_autoptr(GArray) cases = array_new(struct call_case);
	g_autoptr(GString) entries = g_string_new(NULL);
	struct writer writer = {.export = export, .tiers = seen, .cases = cases};
	struct wasm_tally tally = {0};
	uint32_t entry_count = 0;

	for (uint32_t i = 0; i < file->functions->len; i++) {
		if (!seen[i])
			continue;

		uint32_t index = file->imports + i;
		g_autoptr(GArray) slots = wasm_calls(file, wasm_module_function(file, index),
						     export->engine->has_draft_gc);
		if (slots)
			drop_calls_without_slots(slots, export->engine);
		if (slots && slots->len > 0 && append_entry(&writer, index, slots, entries)) {
			entry_count++;
		} else if ((!slots || slots->len > 0) && seen[i] == TIER_BYTE_BOTH) {
			tiers[i] = TIER_BYTE_RAN;
			++*(slots ? &tally.without_targets : &tally.without_slots);
		}
		tally.ran++;
		tally.optimized += tiers[i] == TIER_BYTE_BOTH;
	}
	append_unsigned(out, entry_count);
	g_string_append_len(out, entries->str, entries->len);
	g_string_append_len(out, (const char *)tiers, file->functions->len);
	return tally;
}
