#include "formats/stacks/stacks.h"

#include "base/log.h"
#include "report/call_graph.h"

/*
 * Without stacks, a function's samples are divided among its callers. They are first split into
 * this many interleaved slices, so that each caller's share is spread over all of the function's
 * code. Dividing each address among all callers would make far too many stacks.
 */
#define SLICES 16u

/* The names are those that Go's tools look for. */
const struct metric_name metric_names[] = {
	[METRIC_SAMPLES] = {"samples", "count"},
	[METRIC_CPU] = {"cpu", "nanoseconds"},
	[METRIC_CALLS] = {"calls", "count"},
	[METRIC_ALLOC_OBJECTS] = {"alloc_objects", "count"},
	[METRIC_ALLOC_SPACE] = {"alloc_space", "bytes"},
	[METRIC_INUSE_OBJECTS] = {"inuse_objects", "count"},
	[METRIC_INUSE_SPACE] = {"inuse_space", "bytes"},
};

struct caller {
	struct stack_frame frame;
	uint64_t calls;
};

bool export_includes(const struct export_job *job, location_t location)
{
	const struct module *module = profile_module(job->profile, location_module(location));

	return !job->module_glob ||
	       (module && module_matches(job->module_glob, module->id, module->path));
}

static void add_stack(struct stacks *stacks, const struct stack *stack)
{
	bool has_value = false;

	if ((stack->node ? !stack->node->root : stacks->tree->has_chosen_roots) ||
	    !export_includes(stacks->job, stack->leaf.at))
		return;
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		stacks->has[metric] |= stack->values[metric] > 0;
		has_value |= stack->values[metric] > 0;
	}
	if (has_value)
		g_array_append_vals(stacks->list, stack, 1);
}

/* Replaces the content of `callers`, and returns the sum of their calls. */
static uint64_t list_callers(const struct call_graph *graph, const struct node *node,
			     GArray *callers)
{
	uint64_t total = 0;

	g_array_set_size(callers, 0);
	for (uint32_t i = 0; node->symbol && i < node->caller_count; i++) {
		const struct link *link = node->callers[i];
		location_t function = node_location(link->caller);

		for (const struct call *call = link->sites; call < link->sites + link->site_count;
		     call++) {
			location_t site = location_make(location_module(function), call->site);
			struct caller caller = {{call->site ? site : function, !call->site},
						call_figure(graph, call).count};

			if (call->is_entry && caller.calls) {
				total = saturating_add(total, caller.calls);
				g_array_append_val(callers, caller);
			}
		}
	}
	return total;
}

static uint64_t portion(uint64_t amount, uint64_t part, uint64_t whole)
{
	return part >= whole ? amount : ((unsigned __int128)amount * part + whole / 2) / whole;
}

/*
 * One slice of a function's samples. The callers take consecutive samples, in proportion to their
 * calls.
 */
struct slice {
	const struct node *function;
	GArray *callers;
	guint taken_callers;
	uint64_t calls, taken_calls, assigned_samples;
};

/* Sets `*caller` to the next caller, and returns how many of the next `most` samples it gets. */
static uint64_t assign_caller(struct slice *slice, uint64_t most, struct stack_frame *caller)
{
	uint64_t due;

	while ((due = portion(slice->function->samples, slice->taken_calls, slice->calls)) <=
		       slice->assigned_samples &&
	       slice->taken_callers < slice->callers->len)
		slice->taken_calls = saturating_add(
			slice->taken_calls,
			g_array_index(slice->callers, struct caller, slice->taken_callers++).calls);
	if (slice->taken_callers == 0 || due <= slice->assigned_samples)
		return most;
	*caller = g_array_index(slice->callers, struct caller, slice->taken_callers - 1).frame;
	most = MIN(most, due - slice->assigned_samples);
	slice->assigned_samples += most;
	return most;
}

/*
 * Deals `samples` out to the slices in turn, and returns how many the one at position `wait` gets.
 */
static uint64_t turns_in(uint64_t samples, uint64_t wait)
{
	return samples / SLICES + (samples % SLICES > wait);
}

static void start_slices(struct slice slices[SLICES], const struct node *function, GArray *callers,
			 uint64_t calls)
{
	uint64_t start = 0;

	for (unsigned i = 0; i < SLICES; i++) {
		slices[i] = (struct slice){function, callers, .calls = calls,
					   .assigned_samples = start};
		start += turns_in(function->samples, i);
	}
}

/* `earlier` is how many of the function's samples have been assigned already. */
static void add_flat_time(struct stacks *stacks, const struct sampled_time *row,
			  struct slice slices[SLICES], uint64_t earlier)
{
	struct stack stack = {.leaf.at = row->at};
	uint64_t done = 0;

	for (unsigned i = 0; i < SLICES; i++) {
		uint64_t end = done + turns_in(row->samples, (i - earlier) % SLICES);

		for (uint64_t count; done < end; done += count) {
			struct stack_frame caller = {0};

			count = assign_caller(&slices[i], end - done, &caller);
			if (caller.at != stack.caller.at) {
				add_stack(stacks, &stack);
				stack = (struct stack){.leaf.at = row->at, .caller = caller};
			}
			stack.values[METRIC_SAMPLES] += count;
			stack.values[METRIC_CPU] += portion(row->ns, done + count, row->samples) -
						    portion(row->ns, done, row->samples);
		}
	}
	add_stack(stacks, &stack);
}

/* Samples without stacks are each given a caller, because Go's compiler reads only calls. */
static void add_flat_times(struct stacks *stacks, const struct call_graph *graph)
{
	g_autoptr(GArray) callers = array_new(struct caller);
	struct slice slices[SLICES] = {0};
	uint64_t earlier = 0;

	table_for_each(const struct sampled_time, row, &graph->profile->sampled_times) {
		const struct node *function = call_graph_node_at(graph, row->at);

		if (function != slices->function) {
			start_slices(slices, function, callers,
				     list_callers(graph, function, callers));
			earlier = 0;
		}
		stacks->has_estimated_callers |= slices->calls > 0;
		add_flat_time(stacks, row, slices, earlier);
		earlier += row->samples;
	}
}

static void add_flat_calls(struct stacks *stacks, const struct call_graph *graph)
{
	g_autoptr(GArray) callers = array_new(struct caller);

	array_for_each(const struct node, function, graph->nodes.all) {
		struct stack stack = {.leaf = {node_location(function), true}};

		if (!function->probed)
			continue;
		stack.values[METRIC_CALLS] = saturating_subtract(
			function->probed->entries, list_callers(graph, function, callers));
		add_stack(stacks, &stack);
		array_for_each(const struct caller, caller, callers) {
			stack.caller = caller->frame;
			stack.values[METRIC_CALLS] = caller->calls;
			add_stack(stacks, &stack);
		}
	}
}

static void add_flat_stacks(struct stacks *stacks)
{
	owned(call_graph) graph = call_graph_new(stacks->job->profile);

	/*
	 * Time is preferred to calls. A capture within a budget counts the calls of cold functions
	 * only, which would mislead.
	 */
	if (graph->ns > 0)
		add_flat_times(stacks, graph);
	else
		add_flat_calls(stacks, graph);
}

static void add_contexts(struct stacks *stacks)
{
	table_for_each(const struct context_time, row, &stacks->job->profile->context_times)
		add_stack(stacks,
			  &(struct stack){.leaf.at = row->at,
					  .node = context_tree_find(stacks->tree, row->context),
					  .values = {row->samples, row->ns}});
	context_tree_for_each(node, stacks->tree)
		add_stack(stacks, &(struct stack){.leaf = {node->function, true},
						  .node = node,
						  .values[METRIC_CALLS] = node->entries});
}

static void add_allocations(struct stacks *stacks)
{
	table_for_each(const struct heap_site, row, &stacks->job->profile->heap_sites)
		add_stack(stacks,
			  &(struct stack){.leaf.at = row->at,
					  .node = context_tree_find(stacks->tree, row->context),
					  .values = {[METRIC_ALLOC_OBJECTS] = row->blocks,
						     [METRIC_ALLOC_SPACE] = row->bytes,
						     [METRIC_INUSE_OBJECTS] = row->live_blocks,
						     [METRIC_INUSE_SPACE] = row->live_bytes}});
	/* All heap metrics are kept, because it is useful to know that nothing is in use. */
	for (enum metric metric = METRIC_ALLOC_SPACE; metric < METRIC_COUNT; metric++)
		stacks->has[metric] = stacks->has[METRIC_ALLOC_OBJECTS];
}

/* The main metric is the one for which the capture recorded stacks. */
static enum metric choose_main_metric(const struct stacks *stacks)
{
	bool has_time = stacks->has[METRIC_CPU];

	if (stacks->has[METRIC_ALLOC_SPACE] && !(has_time && stacks->tree->samples > 0))
		return METRIC_ALLOC_SPACE;
	return has_time ? METRIC_CPU : METRIC_CALLS;
}

static void refuse_emptiness(const struct stacks *stacks, GError **error)
{
	const struct stack_settings *settings = stacks->job->settings;
	bool has_root = false;

	context_tree_for_each(node, stacks->tree)
		has_root |= node->root != NULL;
	if (settings->root_globs && stacks->tree->count == 0)
		fail(error, "--root needs call stacks; capture again with --contexts");
	else if (stacks->tree->has_chosen_roots && !has_root)
		fail(error, "no function on any stack matches --root; `bpfprof report` lists them");
	else if (stacks->job->module_glob)
		fail(error,
		     "no stack ends in a module that matches '%s'; `bpfprof report` lists them",
		     stacks->job->module_glob);
	else
		fail(error, "the profile has no samples, calls or allocations; capture for longer, "
			    "while the program is busy");
}

static void warn_of_coverage(const struct profile *profile)
{
	static const enum total parts[] = {TOTAL_SAMPLED_CONTEXT_CPU_NS, TOTAL_EXACT_CONTEXT_CPU_NS,
					   TOTAL_HEAP_CPU_NS};

	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
		g_autofree char *coverage = profile_describe_coverage(profile, parts[i]);

		if (coverage)
			log_warning("the %s", coverage);
	}
}

struct stacks *stacks_new(const struct export_job *job, GError **error)
{
	const struct stack_settings *settings = job->settings;
	owned(stacks) stacks = g_new0(struct stacks, 1);

	stacks->job = job;
	stacks->tree = context_tree_new(job->profile, settings->root_globs);
	stacks->list = array_new(struct stack);
	if (stacks->tree->samples > 0 || stacks->tree->entries > 0)
		add_contexts(stacks);
	else
		add_flat_stacks(stacks);
	add_allocations(stacks);
	warn_of_coverage(job->profile);
	stacks->main_metric = choose_main_metric(stacks);
	if (stacks->list->len > 0)
		return g_steal_pointer(&stacks);
	refuse_emptiness(stacks, error);
	return NULL;
}

void stacks_free(struct stacks *stacks)
{
	context_tree_free(stacks->tree);
	g_array_unref(stacks->list);
	g_free(stacks);
}

size_t stack_frames(const struct profile *profile, const struct stack *stack,
		    struct stack_frame frames[MAX_STACK_FRAMES])
{
	frames[0] = stack->leaf;
	if (stack->node)
		return 1 + context_callers(profile, stack->node, frames + 1);
	frames[1] = stack->caller;
	return stack->caller.at == LOCATION_UNKNOWN ? 1 : 2;
}
