/* A flow as BOLT wants it: a list of branches, in which an entry is a branch from outside. */
#include <string.h>

#include "flow/infer.h"
#include "formats/bolt/bolt.h"
#include "formats/bolt/input.h"
#include "formats/bolt/stubs.h"

const struct format_flag bolt_format_flags[] = {BOLT_NO_INFER_FLAG, {0}};

struct arrivals {
	uint64_t entries, external_entries, calls;
};

struct visit {
	const struct bolt_visitor *visitor;
	GString *out;
	const struct function *first_function;
	struct arrivals *arrivals; /* Indexed like binary_functions(). */
	const struct flow *flow;
	bool folds_stubs;
};

bool bolt_require_names(const struct flow *flow, GError **error)
{
	struct binary *binary = flow_binary(flow);

	if (bolt_has_rewritten(binary))
		return fail(error,
			    "BOLT has rewritten %s, so its functions are not the original's; use "
			    "bpfprof optimize, or --format bolt-pa",
			    binary_path(binary));
	return bolt_require_symbols(binary, binary_debug_elf(binary), error);
}

bool bolt_require_content(const struct flow *flow, const GString *out, GError **error)
{
	return out->len || fail(error,
				"the profile shows no branch that BOLT could place in %s; capture "
				"for longer, while it is busy",
				binary_path(flow_binary(flow)));
}

struct function_flow *bolt_counts(struct flow *flow, const struct function *function, bool infers)
{
	struct function_flow *counts = function_flow_new(flow, function);

	if (infers)
		function_flow_infer(flow, counts, UNSEEN_IF_NEEDED);
	return counts;
}

bool bolt_can_name(const struct function *function)
{
	return function && !function->is_unnamed && *function->name &&
	       !strpbrk(function->name, "\r\n");
}

void bolt_append_name(GString *out, const struct function *function, const char *escaped)
{
	for (const char *rest = function->name; *rest;) {
		size_t plain = strcspn(rest, escaped);

		g_string_append_len(out, rest, plain);
		rest += plain;
		if (*rest) {
			g_string_append_c(out, '\\');
			g_string_append_c(out, *rest++);
		}
	}
	if (function->local_number)
		g_string_append_printf(out, "/%" G_GUINT32_FORMAT, function->local_number);
}

static void report(const struct visit *visit, struct bolt_branch branch)
{
	branch.count = bolt_count(branch.count);
	branch.mispredicted = MIN(branch.mispredicted, branch.count);
	if (branch.count)
		visit->visitor->branch(&branch, visit->out);
}

static void visit_edges(const struct visit *visit, const struct function_flow *counts)
{
	const struct cfg *cfg = counts->cfg;
	const struct function *function = counts->function;
	g_autofree uint64_t *arrivals = function_flow_arrivals(counts);

	for (uint32_t i = 0; i < cfg->edges->len; i++) {
		const struct edge *edge = cfg_edge(cfg, i);
		const struct flow_edge *taken = &counts->edges[i];

		if (edge->to_block == NO_BLOCK)
			continue;
		report(visit,
		       (struct bolt_branch){function, function, edge->from, edge->to, taken->count,
					    taken->mispredicted, edge->kind != EDGE_FALL_THROUGH});
	}
	for (uint32_t i = 0; i < cfg->blocks->len; i++) {
		const struct block *block = cfg_block(cfg, i);

		if (block->is_landing_pad && !block->is_entry)
			report(visit, (struct bolt_branch){NULL, function, 0, block->address,
							   arrivals[i], 0, true});
	}
}

static void visit_calls(const struct visit *visit, const struct function *caller, GArray *calls)
{
	array_for_each(struct flow_call, call, calls) {
		uint64_t to = location_address(call->target);

		report(visit, (struct bolt_branch){caller, call->callee, call->site, to,
						   call->count, call->mispredicted, true});
		if (call->callee && to == call->callee->address) {
			struct arrivals *arrivals =
				&visit->arrivals[call->callee - visit->first_function];

			arrivals->calls = saturating_add(arrivals->calls, call->count);
		}
	}
}

static void visit_function(const struct visit *visit, struct function_flow *counts)
{
	struct arrivals *arrivals = &visit->arrivals[counts->function - visit->first_function];

	arrivals->entries = counts->entries;
	arrivals->external_entries = counts->external_entries;
	/* BOLT builds no graph for these. */
	if (counts->function->is_plt_stub)
		return;
	if (visit->folds_stubs)
		bolt_fold_stubs(visit->flow, counts);
	if (visit->visitor->function)
		visit->visitor->function(counts, visit->out);
	visit_edges(visit, counts);
	visit_calls(visit, counts->function, counts->calls);
	visit_calls(visit, counts->function, counts->stray_jumps);
}

/* Functions that nothing saw, but that code which ran probably called. */
static void visit_unseen_callees(const struct visit *visit, struct flow *flow)
{
	array_for_each(const struct function, function, binary_functions(flow_binary(flow))) {
		const struct arrivals *arrivals =
			&visit->arrivals[function - visit->first_function];

		if (!arrivals->calls || arrivals->entries ||
		    flow_source_of(flow, function) != FLOW_UNSEEN)
			continue;

		owned(function_flow) counts = function_flow_new(flow, function);
		counts->source = FLOW_ENTRIES_ONLY;
		counts->entries = arrivals->calls;
		function_flow_infer(flow, counts, UNSEEN_IF_NEEDED);
		visit_function(visit, counts);
	}
}

void bolt_visit(struct flow *flow, bool infers, const struct bolt_visitor *visitor, GString *out)
{
	GArray *all = binary_functions(flow_binary(flow));
	GPtrArray *functions = flow_functions(flow);
	g_autofree struct arrivals *arrivals = g_new0(struct arrivals, all->len);
	struct visit visit = {visitor,	out,  (void *)all->data,
			      arrivals, flow, bolt_may_have_stubs(flow_binary(flow))};

	for (unsigned i = 0; i < functions->len; i++) {
		owned(function_flow) counts = bolt_counts(flow, functions->pdata[i], infers);

		visit_function(&visit, counts);
	}
	if (infers)
		visit_unseen_callees(&visit, flow);
	for (unsigned i = 0; i < functions->len; i++) {
		const struct function *function = functions->pdata[i];
		const struct arrivals *known = &arrivals[function - visit.first_function];
		uint64_t unexplained = MAX(saturating_subtract(known->entries, known->calls),
					   known->external_entries);

		report(&visit, (struct bolt_branch){NULL, function, 0, function->address,
						    unexplained, 0, true});
	}
}
