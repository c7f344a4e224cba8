/*
 * An exact capture counts the blocks of each context. A sampled one counts the blocks of all
 * contexts together, and knows the context only of the instruction at which each sample fell. So a
 * context gets the function's overall odds, except where its samples clearly contradict them.
 */
#include "formats/samples/context_counts.h"

#include "formats/samples/context_share.h"

/* A block whose count is this close to that of the first one is taken to run once in each call. */
#define ONCE_A_CALL_TOLERANCE 0.1

/* A context differs if this share of its instructions, or of one site's calls, go another way. */
#define NOTABLE_DIFFERENCE 0.1

/* A row of an array that is sorted by call site, and then by callee. */
struct at_site {
	uint64_t site, callee;
	const void *item;
};

struct context_counts {
	const struct activations *activations;
	const struct code *code;
	const struct context_counts *all; /* Itself, if it is for all contexts. */
	GPtrArray *contexts;		  /* Of struct activation. */
	GArray *callees;		  /* The activations that they called, by site. */
	GArray *calls;			  /* Only in `all`: each struct code_call, by site. */
	/* Both are indexed like the instructions. A block's samples are under its first one. */
	double *counts, *samples;
};

static int compare_sites(const void *left, const void *right)
{
	const struct at_site *a = left, *b = right;

	return compare_numbers(a->site, b->site) ?: compare_numbers(a->callee, b->callee);
}

/* The index of the first row that is not before the key. */
static guint find_row(GArray *rows, struct at_site key)
{
	guint low = 0, high = rows->len;

	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (compare_sites(&g_array_index(rows, struct at_site, middle), &key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void context_find_callees(const struct context_counts *counts, const struct insn *site,
			  const struct function *callee, GPtrArray *found)
{
	guint end = find_row(counts->callees,
			     (struct at_site){site->address, callee->address + 1, NULL});

	for (guint i = find_row(counts->callees,
				(struct at_site){site->address, callee->address, NULL});
	     i < end; i++)
		g_ptr_array_add(found,
				(void *)g_array_index(counts->callees, struct at_site, i).item);
}

static const struct insn *first_insn(const struct code *code)
{
	return code_insn_at(code, code->function->address);
}

static void add_samples(struct context_counts *counts, const struct insn *insn, double samples)
{
	const struct insn *leader = insn ? code_insn_at(counts->code, insn->block) : NULL;

	if (leader)
		counts->samples[code_index(counts->code, leader)] += samples;
}

/*
 * These samples say how often the callee was called, and so count for its call site. Its other
 * samples do not, because the work that it does in one call can differ widely between contexts.
 */
static double samples_once_a_call(const struct activation *callee)
{
	const struct insn *first = first_insn(callee->code);
	double samples = 0;

	if (!callee->times || !first)
		return 0;
	array_for_each(const struct context_time, time, callee->times) {
		const struct insn *insn = code_insn_at(callee->code, location_address(time->at));

		if (insn && ABS(insn->count - first->count) <= ONCE_A_CALL_TOLERANCE * first->count)
			samples += time->samples;
	}
	return samples;
}

static void add_context(struct context_counts *counts, const struct activation *context)
{
	if (context->times) {
		array_for_each(const struct context_time, time, context->times)
			add_samples(counts, code_insn_at(counts->code, location_address(time->at)),
				    time->samples);
	}
	activation_for_each_child(child, context) {
		if (!child->site)
			continue;

		struct at_site row = {child->site->address, child->code->function->address, child};
		g_array_append_val(counts->callees, row);
		add_samples(counts, child->site, samples_once_a_call(child));
	}
}

static struct context_counts *new_counts(const struct activations *activations,
					 const struct code *code, GPtrArray *contexts)
{
	struct context_counts *counts = g_new(struct context_counts, 1);

	*counts = (struct context_counts){
		.activations = activations,
		.code = code,
		.all = counts,
		.contexts = g_ptr_array_ref(contexts),
		.callees = array_new(struct at_site),
		.calls = array_new(struct at_site),
		.counts = g_new0(double, code->insns->len + 1),
		.samples = g_new0(double, code->insns->len + 1),
	};
	pointers_for_each(const struct activation, context, contexts)
		add_context(counts, context);
	g_array_sort(counts->callees, compare_sites);
	return counts;
}

void context_counts_free(struct context_counts *counts)
{
	g_ptr_array_unref(counts->contexts);
	g_array_unref(counts->callees);
	g_array_unref(counts->calls);
	g_free(counts->counts);
	g_free(counts->samples);
	g_free(counts);
}

struct context_counts *context_counts_of_all(const struct activations *activations,
					     const struct code *code, GPtrArray *contexts)
{
	struct context_counts *counts = new_counts(activations, code, contexts);

	array_for_each(const struct insn, insn, code->insns)
		counts->counts[code_index(code, insn)] = MAX(insn->count, 0);
	array_for_each(const struct code_call, call, code->calls) {
		struct at_site row = {call->insn->address, call->callee->address, call};

		g_array_append_val(counts->calls, row);
	}
	g_array_sort(counts->calls, compare_sites);
	return counts;
}

/* Returns false if the contexts have no counted blocks. */
static bool add_counted_blocks(struct context_counts *counts)
{
	pointers_for_each(const struct activation, context, counts->contexts) {
		if (context->runs)
			activation_add_runs(context, counts->counts);
	}
	return context_count(counts, first_insn(counts->code)) > 0;
}

struct context_counts *context_counts_of_some(const struct context_counts *all, GPtrArray *contexts,
					      double entries)
{
	const struct code *code = all->code;
	struct context_counts *counts = new_counts(all->activations, code, contexts);
	const struct insn *first = first_insn(code);

	counts->all = all;
	if (!first || context_count(all, first) == 0)
		return counts;
	if (!add_counted_blocks(counts)) {
		double share = entries / context_count(all, first);

		for (guint i = 0; i < code->insns->len; i++)
			counts->counts[i] = share * all->counts[i];
		if (contexts->len < all->contexts->len)
			context_share_fit_blocks(all->activations->program->flow, code, share,
						 counts->samples, all->samples, counts->counts);
	}

	/* The caller's count of the calls decides the scale, so that the two agree. */
	double scale = entries / (context_count(counts, first) ?: 1);
	for (guint i = 0; i < code->insns->len; i++)
		counts->counts[i] *= scale;
	return counts;
}

double context_count(const struct context_counts *counts, const struct insn *insn)
{
	return counts->counts[code_index(counts->code, insn)];
}

/* The callee's entries in an exact capture, and the samples that fell in it in a sampled one. */
static double evidence_of_call(const struct context_counts *counts, const struct code_call *call)
{
	g_autoptr(GPtrArray) callees = g_ptr_array_new();
	double sum = 0;

	context_find_callees(counts, call->insn, call->callee, callees);
	pointers_for_each(const struct activation, callee, callees) {
		if (!counts->activations->is_sampled) {
			sum += callee->entries;
		} else if (callee->times) {
			array_for_each(const struct context_time, time, callee->times)
				sum += time->samples;
		}
	}
	return sum;
}

static void add_target(GArray *targets, const struct function *callee, double count)
{
	if (count > 0)
		g_array_append_vals(targets, &((struct call_target){callee, count}), 1);
}

static struct sample_split split_of_call(const struct context_counts *counts,
					 const struct code_call *call)
{
	return (struct sample_split){evidence_of_call(counts, call),
				     evidence_of_call(counts->all, call)};
}

/* Adds each target of the site, with the part of its calls that these contexts made. */
static void add_seen_targets(const struct context_counts *counts, const struct insn *site,
			     GArray *targets)
{
	GArray *calls = counts->all->calls;
	guint first = find_row(calls, (struct at_site){.site = site->address});
	guint end = find_row(calls, (struct at_site){.site = site->address + 1});
	double count = context_count(counts, site), share = count / MAX(site->count, count);
	g_autofree struct sample_split *parts = g_new0(struct sample_split, end - first + 1);
	struct sample_split whole = {0};

	for (guint i = first; i < end && counts != counts->all; i++) {
		parts[i - first] =
			split_of_call(counts, g_array_index(calls, struct at_site, i).item);
		whole.own += parts[i - first].own;
		whole.all += parts[i - first].all;
	}
	for (guint i = first; i < end; i++) {
		const struct code_call *call = g_array_index(calls, struct at_site, i).item;
		struct sample_split part = parts[i - first];
		bool is_counted = !counts->activations->is_sampled && whole.own > 0 && part.all > 0;

		add_target(targets, call->callee,
			   call->count * (is_counted ? part.own / part.all
						     : context_share_estimate(share, whole, part)));
	}
	add_target(targets, NULL, site->outside_calls * share);
}

GArray *context_call_targets(const struct context_counts *counts, const struct insn *site)
{
	GArray *targets = array_new(struct call_target);
	double count = context_count(counts, site), sum = 0;

	if (count == 0)
		return targets;
	if (site->transfer == TRANSFER_CALL || site->transfer == TRANSFER_JUMP) {
		if (site->target)
			add_target(targets, site->target, count);
		return targets;
	}
	add_seen_targets(counts, site, targets);
	/* The targets add up to the site's count, except at a conditional tail call. */
	if (site->transfer == TRANSFER_CONDITIONAL)
		return targets;
	array_for_each(const struct call_target, target, targets)
		sum += target->count;
	array_for_each(struct call_target, target, targets)
		target->count *= count / sum;
	return targets;
}

/* Both lists have their targets in the same order, and `all` has every one that `own` has. */
static bool targets_differ(const struct context_counts *counts, const struct insn *site)
{
	g_autoptr(GArray) own = context_call_targets(counts, site);
	g_autoptr(GArray) all = context_call_targets(counts->all, site);
	double common = 0;
	guint next = 0;

	array_for_each(const struct call_target, target, all) {
		if (next == own->len)
			break;

		const struct call_target *mine = &g_array_index(own, struct call_target, next);

		if (mine->callee != target->callee)
			continue;
		common += MIN(mine->count / context_count(counts, site),
			      target->count / context_count(counts->all, site));
		next++;
	}
	return own->len > 0 && common < 1 - NOTABLE_DIFFERENCE;
}

bool context_counts_differ(const struct context_counts *counts)
{
	double own_sum = 0, all_sum = 0, common = 0;

	array_for_each(const struct insn, insn, counts->code->insns) {
		if ((insn->transfer == TRANSFER_INDIRECT_CALL ||
		     insn->transfer == TRANSFER_INDIRECT_JUMP) &&
		    targets_differ(counts, insn))
			return true;
		own_sum += context_count(counts, insn);
		all_sum += context_count(counts->all, insn);
	}
	if (own_sum == 0 || all_sum == 0)
		return false;
	array_for_each(const struct insn, insn, counts->code->insns)
		common += MIN(context_count(counts, insn) / own_sum,
			      context_count(counts->all, insn) / all_sum);
	return common < 1 - NOTABLE_DIFFERENCE;
}
