#include "formats/bolt/carry.h"

#include "formats/bolt/branch_list.h"
#include "formats/bolt/names.h"
#include "match/counts.h"

#define LEAST_SHARE 0.25

/* What is known of each function of the new build. */
struct progress {
	/* Its entries in the old build, and the calls to it that are written so far. */
	uint64_t entries, calls;
	bool is_queued;
};

struct carrier {
	struct function_match *functions;
	bool has_blocks;
	GArray *by_source, *by_target; /* Of struct keyed: addresses, and indexes of `branches`. */
	GArray *branches;
	bool *has_run;		   /* By old function. */
	struct progress *progress; /* By new function. */
	GPtrArray *queue;	   /* New functions to be written. */
	GString *out;
	/* Executed instructions: all, and those found again. */
	double executed, unchanged, changed;
	/*
	 * How many functions ran, apart from the C runtime's, and how many of those are still
	 * there.
	 */
	unsigned own, own_paired;
};

/* One function in both builds. Without a profiled old one, there is only `new`. */
struct job {
	struct carrier *carrier;
	struct graph_counts *old, *new;
	struct block_match *blocks;
};

/* Points `branch` at each that has its address in `index` from `start` up to `end`. */
#define for_each_branch(branch, carrier, index, start, end)                                        \
	for (size_t at = (start) ? array_rank((carrier)->index, (start)-1) : 0,                    \
		    limit = array_rank((carrier)->index, (end)-1);                                 \
	     at < limit && ((branch) = branch_at(carrier, (carrier)->index, at)); at++)

static const struct bolt_branch *branch_at(const struct carrier *carrier, GArray *index, size_t at)
{
	return &g_array_index(carrier->branches, struct bolt_branch,
			      g_array_index(index, struct keyed, at).index);
}

static void index_branches(struct carrier *carrier)
{
	struct binary *old = carrier->functions->binaries[OLD];

	for (uint32_t i = 0; i < carrier->branches->len; i++) {
		const struct bolt_branch *branch =
			&g_array_index(carrier->branches, struct bolt_branch, i);

		if (branch->from_function) {
			g_array_append_vals(carrier->by_source, (&(struct keyed){branch->from, i}),
					    1);
			carrier->has_run[function_index(old, branch->from_function)] = true;
		}
		if (branch->to_function) {
			g_array_append_vals(carrier->by_target, (&(struct keyed){branch->to, i}),
					    1);
			carrier->has_run[function_index(old, branch->to_function)] = true;
		}
	}
	g_array_sort(carrier->by_source, compare_leading_keys);
	g_array_sort(carrier->by_target, compare_leading_keys);
}

/* Whether the branch stays within one call of its function. A recursive call does not. */
static bool is_inner(const struct cfg *cfg, const struct bolt_branch *branch)
{
	const struct instruction *source = cfg_instruction_at(cfg, branch->from);

	return branch->from_function == branch->to_function &&
	       !(branch->to == cfg->function->address && source && instruction_is_call(source));
}

static void read_block(const struct carrier *carrier, struct graph_counts *counts, uint32_t index,
		       GHashTable *edges_by_target)
{
	const struct cfg *cfg = counts->cfg;
	const struct block *block = cfg_block(cfg, index);
	const struct bolt_branch *branch;
	uint64_t in = 0, out = 0, calls = 0;

	g_hash_table_remove_all(edges_by_target);
	for_each_edge_of(i, block)
		g_hash_table_insert(edges_by_target, (void *)&cfg_edge(cfg, i)->to,
				    &counts->edges[i]);
	for_each_branch(branch, carrier, by_target, block->address, block->address + 1) {
		add_to(&in, branch->count);
		if (!is_inner(cfg, branch))
			add_to(&counts->arrivals[index], branch->count);
	}
	for_each_branch(branch, carrier, by_source, block->address, block->end) {
		const struct instruction *source = cfg_instruction_at(cfg, branch->from);
		uint64_t *edge = g_hash_table_lookup(edges_by_target, &branch->to);

		if (!is_inner(cfg, branch) && source && instruction_is_call(source)) {
			calls = MAX(calls, branch->count);
		} else if (edge) {
			add_to(edge, branch->count);
			add_to(&out, branch->count);
		}
	}
	counts->blocks[index] = bolt_count(MAX(MAX(in, out), calls));
}

static struct graph_counts *read_counts(const struct carrier *carrier,
					const struct function *function)
{
	struct graph_counts *counts = graph_counts_new(carrier->functions->binaries[OLD], function);
	g_autoptr(GHashTable) edges_by_target = g_hash_table_new(g_int64_hash, g_int64_equal);

	for (uint32_t i = 0; i < counts->cfg->blocks->len; i++)
		read_block(carrier, counts, i, edges_by_target);
	return counts;
}

static bool has_run(const struct carrier *carrier, const struct function *old)
{
	return old && carrier->has_run[function_index(carrier->functions->binaries[OLD], old)];
}

static struct progress *progress_of(const struct carrier *carrier, const struct function *new)
{
	return &carrier->progress[function_index(carrier->functions->binaries[NEW], new)];
}

static void enqueue(struct carrier *carrier, const struct function *new)
{
	if (!new || progress_of(carrier, new)->is_queued)
		return;
	progress_of(carrier, new)->is_queued = true;
	g_ptr_array_add(carrier->queue, (void *)new);
}

static void write_branch(const struct job *job, uint64_t from, uint64_t to, uint64_t count,
			 bool is_call)
{
	const struct function *target =
		binary_function_at(job->carrier->functions->binaries[NEW], to);

	if (!count)
		return;
	if (is_call && target && to == target->address) {
		add_to(&progress_of(job->carrier, target)->calls, count);
		enqueue(job->carrier, target);
	}
	bolt_append_fdata(&(struct bolt_branch){from ? job->new->cfg->function : NULL, target, from,
						to, bolt_count(count), 0, true},
			  job->carrier->out);
}

static bool is_indirect(const struct instruction *instruction)
{
	return instruction->transfer == TRANSFER_INDIRECT_CALL ||
	       instruction->transfer == TRANSFER_INDIRECT_JUMP;
}

/* Moves `*next` past the old block's next instruction of that kind, and returns it, or NULL. */
static const struct instruction *next_like(const struct job *job, uint32_t new_block,
					   const struct instruction *new, uint32_t *next)
{
	uint32_t partner = job->blocks ? job->blocks->partners[NEW][new_block] : NO_PARTNER;

	if (partner == NO_PARTNER)
		return NULL;

	const struct block *block = cfg_block(job->old->cfg, partner);
	while (*next < block->instruction_count) {
		const struct instruction *old =
			cfg_instruction(job->old->cfg, block->first_instruction + (*next)++);

		if (old->transfer == new->transfer)
			return old;
	}
	return NULL;
}

static void write_targets(const struct job *job, const struct instruction *old,
			  const struct instruction *new)
{
	const struct bolt_branch *branch;

	for_each_branch(branch, job->carrier, by_source, old->address, old->address + 1) {
		const struct function *callee =
			function_partner(job->carrier->functions, OLD, branch->to_function);

		if (callee && branch->to == branch->to_function->address)
			write_branch(job, new->address, callee->address, branch->count, true);
	}
}

/* A function that was both renamed and changed is known by the place from which it is called. */
static void pair_callees(const struct job *job, const struct instruction *old,
			 const struct instruction *new)
{
	struct function_match *functions = job->carrier->functions;
	const struct function *was = binary_function_at(functions->binaries[OLD], old->target);
	const struct function *is = binary_function_at(functions->binaries[NEW], new->target);

	if (was && is && !was->is_plt_stub && !is->is_plt_stub &&
	    !function_partner(functions, OLD, was) && !function_partner(functions, NEW, is) &&
	    !progress_of(job->carrier, is)->is_queued)
		function_match_add(functions, was, is);
}

static void write_block(const struct job *job, uint32_t index)
{
	const struct cfg *cfg = job->new->cfg;
	const struct block *block = cfg_block(cfg, index);
	uint32_t next_direct = 0, next_indirect = 0;

	for (uint32_t i = 0; job->new->blocks[index] && i < block->instruction_count; i++) {
		const struct instruction *new = cfg_instruction(cfg, block->first_instruction + i),
					 *old;

		if (is_indirect(new) && (old = next_like(job, index, new, &next_indirect)))
			write_targets(job, old, new);
		if (new->transfer != TRANSFER_CALL)
			continue;
		if ((old = next_like(job, index, new, &next_direct)))
			pair_callees(job, old, new);
		write_branch(job, new->address, new->target, job->new->blocks[index], true);
	}
	for_each_edge_of(i, block) {
		const struct edge *edge = cfg_edge(cfg, i);

		if (edge->to_block != NO_BLOCK || edge->kind != EDGE_FALL_THROUGH)
			write_branch(job, edge->from, edge->to, job->new->edges[i],
				     edge->to_block == NO_BLOCK);
	}
	if (block->is_landing_pad && !block->is_entry)
		write_branch(job, 0, block->address, job->new->arrivals[index], false);
}

static void add_to_shares(struct carrier *carrier, const struct graph_counts *old,
			  const struct block_match *blocks)
{
	for (uint32_t i = 0; i < old->cfg->blocks->len; i++) {
		double executed =
			(double)old->blocks[i] * cfg_block(old->cfg, i)->instruction_count;

		carrier->executed += executed;
		if (blocks)
			*(blocks->is_unchanged ? &carrier->unchanged : &carrier->changed) +=
				executed * blocks->kept[i];
	}
}

static void carry_function(struct carrier *carrier, const struct function *function)
{
	const struct function *partner = function_partner(carrier->functions, NEW, function);
	owned(graph_counts) old = has_run(carrier, partner) ? read_counts(carrier, partner) : NULL;
	owned(graph_counts) new = graph_counts_new(carrier->functions->binaries[NEW], function);
	owned(block_match) blocks =
		old ? block_match_new(carrier->functions, old->cfg, new->cfg) : NULL;

	if (old) {
		add_to_shares(carrier, old, blocks);
		counts_copy(old, blocks, new);
		progress_of(carrier, function)->entries = new->arrivals[0];
	} else {
		new->arrivals[0] = bolt_count(progress_of(carrier, function)->calls);
	}
	if (carrier->has_blocks && !(blocks && blocks->is_unchanged))
		counts_complete(old, blocks, new);
	for (uint32_t i = 0; i < new->cfg->blocks->len; i++)
		write_block(&(struct job){carrier, old, new, blocks}, i);
}

static void write_unexplained_entries(struct carrier *carrier)
{
	pointers_for_each(const struct function, function, carrier->queue) {
		const struct progress *progress = progress_of(carrier, function);
		uint64_t count =
			bolt_count(saturating_subtract(progress->entries, progress->calls));

		if (count)
			bolt_append_fdata(&(struct bolt_branch){NULL, function, 0,
								function->address, count, 0, true},
					  carrier->out);
	}
}

static bool is_in_any_program(const struct function *function)
{
	return is_c_runtime_function(function) || strcmp(function->name, "main") == 0;
}

static void carry_all(struct carrier *carrier)
{
	GArray *olds = binary_functions(carrier->functions->binaries[OLD]);

	array_for_each(const struct function, old, olds) {
		const struct function *new = function_partner(carrier->functions, OLD, old);

		if (!has_run(carrier, old) || old->is_plt_stub)
			continue;
		enqueue(carrier, new);
		if (!is_in_any_program(old)) {
			carrier->own++;
			carrier->own_paired += new != NULL;
		}
	}
	pointers_for_each(const struct function, new, carrier->queue) {
		if (!new->is_plt_stub)
			carry_function(carrier, new);
	}
	write_unexplained_entries(carrier);
	array_for_each(const struct function, old, olds) {
		if (!has_run(carrier, old) || old->is_plt_stub ||
		    function_partner(carrier->functions, OLD, old))
			continue;

		owned(graph_counts) lost = read_counts(carrier, old);
		add_to_shares(carrier, lost, NULL);
	}
}

GString *bolt_carry(const GString *fdata, bool has_blocks, struct binary *old, struct binary *new,
		    struct carried_shares *shares, GError **error)
{
	owned(function_match) functions = function_match_new(old, new);
	g_autoptr(GHashTable) names = bolt_names_of(old);
	g_autoptr(GArray) branches = bolt_read_fdata(fdata, names);
	g_autoptr(GArray) by_source = array_new(struct keyed), by_target = array_new(struct keyed);
	g_autofree bool *ran = g_new0(bool, binary_functions(old)->len + 1);
	g_autofree struct progress *progress =
		g_new0(struct progress, binary_functions(new)->len + 1);
	g_autoptr(GPtrArray) queue = g_ptr_array_new();
	g_autoptr(GString) out = g_string_new(NULL);
	struct carrier carrier = {functions, has_blocks, by_source, by_target, branches,
				  ran,	     progress,	 queue,	    .out = out};

	index_branches(&carrier);
	carry_all(&carrier);
	*shares = (struct carried_shares){carrier.unchanged / MAX(carrier.executed, 1),
					  carrier.changed / MAX(carrier.executed, 1)};

	double share = shares->unchanged + shares->changed;
	if (carrier.own_paired < LEAST_SHARE * carrier.own)
		return fail_null(error,
				 "the profile is of another program than %s, which has only %u of "
				 "the %u functions that ran in %s; give --for a build of that",
				 binary_path(new), carrier.own_paired, carrier.own,
				 binary_path(old));
	if (share < LEAST_SHARE || !out->len)
		return fail_null(
			error,
			"the profile is of another program than %s, or of a very different "
			"build: only %.0f%% of what ran in %s is in it; profile that build",
			binary_path(new), 100 * share, binary_path(old));
	return g_steal_pointer(&out);
}
