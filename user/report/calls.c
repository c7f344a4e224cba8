#include "report/calls.h"

#include <string.h>

static bool is_call_kind(uint64_t kind)
{
	return kind == BRANCH_CALL || kind == BRANCH_INDIRECT_CALL;
}

static bool is_cold_part_of(const struct node *part, const struct node *whole)
{
	return node_has_flag(part, SYMBOL_COLD_PART) &&
	       g_str_has_prefix(part->symbol->name, whole->symbol->name) &&
	       part->symbol->name[strlen(whole->symbol->name)] == '.';
}

static struct call make_call(const struct nodes *nodes, location_t from, location_t to,
			     uint64_t kind)
{
	struct node *callee = nodes_at(nodes, to);

	return (struct call){
		.caller = nodes_at(nodes, from),
		.callee = callee,
		.site = location_address(from),
		.is_indirect = kind == BRANCH_INDIRECT_CALL || kind == BRANCH_INDIRECT_JUMP,
		.is_entry = callee->symbol && callee->symbol->address == location_address(to) &&
			    !node_has_flag(callee, SYMBOL_COLD_PART),
	};
}

/* A jump is a tail call if it lands on the first byte of another function. */
static bool sampled_call(const struct nodes *nodes, const struct sampled_branch *branch,
			 struct call *call)
{
	if (branch->kind == BRANCH_RETURN)
		return false;
	*call = make_call(nodes, branch->from, branch->to, branch->kind);
	return is_call_kind(branch->kind) || (call->is_entry && call->caller != call->callee &&
					      !is_cold_part_of(call->caller, call->callee));
}

/* A lazily bound stub goes through the dynamic loader the first time. */
static bool is_binding_step(const struct node *callee)
{
	return node_has_flag(callee, SYMBOL_PLT_STUB) ||
	       (callee->symbol && g_str_has_prefix(callee->symbol->name, "_dl_runtime_resolve"));
}

/*
 * Maps each PLT stub to the function that it led to. The value is NULL if it led to several, as it
 * can in a merged profile.
 */
static GHashTable *find_stub_targets(GArray *calls)
{
	GHashTable *targets = g_hash_table_new(NULL, NULL);

	array_for_each(const struct call, call, calls) {
		void *known;

		if (!node_has_flag(call->caller, SYMBOL_PLT_STUB) || is_binding_step(call->callee))
			continue;
		if (!g_hash_table_lookup_extended(targets, call->caller, NULL, &known))
			known = call->callee;
		g_hash_table_insert(targets, call->caller, known == call->callee ? known : NULL);
	}
	return targets;
}

/* Makes a call to a stub, and the stub's jump onward, into one call to the real callee. */
static void bypass_stubs(GArray *calls)
{
	g_autoptr(GHashTable) targets = find_stub_targets(calls);
	g_autoptr(GHashTable) bypassed = g_hash_table_new(NULL, NULL);
	size_t kept = 0;

	array_for_each(struct call, call, calls) {
		struct node *target = g_hash_table_lookup(targets, call->callee);

		if (target) {
			g_hash_table_add(bypassed, call->callee);
			call->callee = target;
			call->is_entry = true;
		}
	}
	array_for_each(const struct call, call, calls) {
		if (!g_hash_table_contains(bypassed, call->caller))
			g_array_index(calls, struct call, kept++) = *call;
	}
	g_array_set_size(calls, kept);
}

static int compare_calls(const void *a, const void *b)
{
	const struct call *left = a, *right = b;

	if (left->caller != right->caller)
		return compare_numbers(left->caller, right->caller);
	if (left->callee != right->callee)
		return compare_numbers(left->callee, right->callee);
	if (left->site != right->site)
		return compare_numbers(left->site, right->site);
	return compare_numbers(left->is_entry, right->is_entry);
}

static void join_equal_calls(GArray *calls)
{
	struct call *kept = (void *)calls->data;
	size_t count = 0;

	g_array_sort(calls, compare_calls);
	array_for_each(const struct call, call, calls) {
		if (count > 0 && compare_calls(&kept[count - 1], call) == 0) {
			tally_add(&kept[count - 1].tally, &call->tally);
			kept[count - 1].is_indirect |= call->is_indirect;
		} else {
			kept[count++] = *call;
		}
	}
	g_array_set_size(calls, count);
}

GArray *calls_collect(const struct nodes *nodes, const struct rates *rates)
{
	GArray *calls = array_new(struct call);
	struct call call;

	table_for_each(const struct sampled_branch, branch, &nodes->profile->sampled_branches) {
		if (!sampled_call(nodes, branch, &call))
			continue;
		call.tally.sampled = sampled_of_branch(rates, branch);
		g_array_append_val(calls, call);
	}
	bypass_stubs(calls);
	table_for_each(const struct counted_call, counted, &nodes->profile->counted_calls) {
		call = make_call(nodes, counted->site, counted->target, counted->kind);
		call.tally.counted = counted->count;
		g_array_append_val(calls, call);
	}
	join_equal_calls(calls);
	return calls;
}
