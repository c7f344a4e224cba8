/*
 * Every call of an allocator hits its probes, sampled or not, so a budget allows probes only in
 * bursts. A burst first samples blocks, and then waits to see them freed. If a block outlives its
 * burst, its free is missed and its lifetime is wrong, so recording then stops for the window.
 */
#include "collect/heap/heap.h"

#include <math.h>

#include "base/log.h"
#include "base/units.h"
#include "collect/heap/allocator_probes.h"
#include "collect/heap/blocks.h"
#include "collect/probes/link.h"
#include "collect/probes/safety.h"
#include "collect/unwind/unwinder.h"

/* The part of a burst's allowance that is kept for seeing its blocks freed. */
#define SHARE_FOR_WATCHING 0.33
/* The suggested --overhead is this many times the measured cost, since allocation rates vary. */
#define COST_MARGIN 2

struct heap {
	struct recording *recording;
	struct allocator_probes *probes;
	struct blocks *blocks;
	struct breaker *breaker; /* These two are NULL without a budget. */
	struct account *account;
	bool has_probes, is_sampling, has_stopped;
	uint64_t paused_at_cpu_ns, unsampled_cpu_ns; /* The second counts within the open window. */
	uint64_t burst_cpu_ns, burst_cost_ns;	     /* Their values when sampling last began. */
	double burst_share; /* The share of the CPU time that the last burst cost. */
	struct allocator_statistics at_drain;
	unsigned review;
};

static bool is_wanted(const struct capture_options *capture,
		      const struct recording_options *recording G_GNUC_UNUSED)
{
	return capture->heap_interval;
}

static bool is_budgeted(const struct recording *recording)
{
	const struct capture_options *options = &recording->shared->options;

	return !options->exact && !recording->options.is_supervised &&
	       options->overhead < UNLIMITED_OVERHEAD;
}

static void count_unsampled_time(struct heap *heap)
{
	if (!heap->is_sampling)
		heap->unsampled_cpu_ns += heap->recording->cpu_ns - heap->paused_at_cpu_ns;
	heap->paused_at_cpu_ns = heap->recording->cpu_ns;
}

static void set_sampling(struct heap *heap, bool is_sampling)
{
	if (is_sampling == heap->is_sampling)
		return;

	uint64_t cpu_ns = recording_cpu_ns(heap->recording);
	uint64_t cost_ns = allocator_probes_statistics(heap->probes).cost_ns;

	count_unsampled_time(heap);
	if (is_sampling)
		allocator_probes_burst(heap->probes)->phase = BURST_SAMPLING;
	else
		heap->burst_share = MIN((double)(cost_ns - heap->burst_cost_ns) /
						MAX(cpu_ns - heap->burst_cpu_ns, 1),
					1);
	heap->burst_cpu_ns = cpu_ns;
	heap->burst_cost_ns = cost_ns;
	heap->is_sampling = is_sampling;
}

static void allow(struct heap *heap)
{
	account_settle(heap->account, recording_cpu_ns(heap->recording),
		       allocator_probes_statistics(heap->probes).cost_ns);
	breaker_allow(heap->breaker, account_allowance_ns(heap->account));
}

static int compare_clocks(const void *a, const void *b)
{
	return compare_numbers((*(struct member *const *)a)->cpu_ns,
			       (*(struct member *const *)b)->cpu_ns);
}

/* The busiest processes get probes last, as they use up the allowance from then on. */
static bool plant(struct heap *heap, GError **error)
{
	g_autoptr(GPtrArray) members = g_ptr_array_new();

	g_ptr_array_extend(members, heap->recording->members, NULL, NULL);
	g_ptr_array_sort(members, compare_clocks);
	allocator_probes_burst(heap->probes)->number++;
	heap->has_probes = true;
	pointers_for_each(struct member, member, members) {
		if (heap->breaker && breaker_tripped_at_ns(heap->breaker))
			break;
		if (!allocator_probes_add(heap->probes, member, error))
			return false;
	}
	return true;
}

/* Returns whether every sampled block was freed, or its process exited. */
static bool end_burst(struct heap *heap)
{
	uint64_t end_ns = (heap->breaker ? breaker_tripped_at_ns(heap->breaker) : 0)
				  ?: clock_ns(CLOCK_MONOTONIC);
	bool is_clean = true;

	allocator_probes_burst(heap->probes)->phase = BURST_OVER;
	set_sampling(heap, false);
	allocator_probes_remove_all(heap->probes);
	heap->has_probes = false;
	unwinder_drain(heap->recording->shared->unwinder);
	pointers_for_each(struct member, member, heap->recording->members) {
		is_clean &= member->has_exited || !blocks_are_live(heap->blocks, member);
		blocks_end(heap->blocks, member, MIN(member->exited_ns ?: end_ns, end_ns));
	}
	return is_clean;
}

static void stop_for_good(struct heap *heap, const char *reason)
{
	if (heap->has_probes)
		end_burst(heap);
	heap->has_stopped = true;
	if (heap->account)
		account_set_need(heap->account, NEED_NOTHING);
	log_warning("the heap is recorded no further, and what was seen is kept: %s", reason);
}

static char *describe_cost(const struct heap *heap)
{
	double overhead = overhead_for_share(SPENDER_HEAP, heap->burst_share * COST_MARGIN);

	return g_strdup_printf("recording every allocation would take about %.0f%% of the target's "
			       "CPU time; to accept that, add --overhead %.0f%%",
			       CLAMP(100 * heap->burst_share, 1, 99), ceil(100 * overhead));
}

static void begin_sampling(struct heap *heap)
{
	if (heap->breaker && breaker_tripped_at_ns(heap->breaker))
		stop_for_good(heap, "allocations used up the budget before every process had its "
				    "probes; to accept any cost, add --overhead 100%");
	else
		set_sampling(heap, true);
}

static bool has_live_blocks(struct heap *heap)
{
	unwinder_drain(heap->recording->shared->unwinder);
	pointers_for_each(const struct member, member, heap->recording->members) {
		if (!member->has_exited && blocks_are_live(heap->blocks, member))
			return true;
	}
	return false;
}

static void review_burst(struct heap *heap)
{
	bool has_tripped = breaker_tripped_at_ns(heap->breaker);

	if (!has_tripped && allocator_probes_burst(heap->probes)->phase == BURST_SAMPLING)
		return;
	set_sampling(heap, false);
	/*
	 * The probes are still in, so no free was missed, and sampling can resume if there is
	 * credit.
	 */
	if (!has_tripped && account_standing(heap->account) == STANDING_AMPLE) {
		set_sampling(heap, true);
	} else if ((has_tripped || !has_live_blocks(heap)) && !end_burst(heap)) {
		g_autofree char *cost = describe_cost(heap);

		stop_for_good(heap, cost);
	}
}

static void review(struct heap *heap)
{
	g_autoptr(GError) error = NULL;

	if (!heap->account || heap->has_stopped || heap->recording->is_finishing)
		return;
	allow(heap);
	if (heap->has_probes) {
		review_burst(heap);
	} else if (account_standing(heap->account) == STANDING_AMPLE) {
		/*
		 * It is reset only now, since probes that were still being removed could trip it
		 * again.
		 */
		breaker_reset(heap->breaker);
		if (plant(heap, &error))
			begin_sampling(heap);
		else
			stop_for_good(heap, error->message);
	}
}

static void heap_free(void *self)
{
	struct heap *heap = self;

	g_clear_handle_id(&heap->review, g_source_remove);
	g_clear_pointer(&heap->blocks, blocks_free);
	g_clear_pointer(&heap->probes, allocator_probes_free);
	g_clear_pointer(&heap->account, account_close);
	g_clear_pointer(&heap->breaker, breaker_free);
	g_free(heap);
}
DEFINE_OWNED(heap, heap_free)

static void *heap_new(struct shared_state *shared, struct recording *recording, GError **error)
{
	owned(heap) heap = g_new0(struct heap, 1);

	heap->recording = recording;
	if ((is_budgeted(recording) && !(heap->breaker = breaker_new(error))) ||
	    !(heap->probes = allocator_probes_new(shared, heap->breaker, error)))
		return NULL;
	heap->blocks = blocks_new(allocator_probes_blocks_map(heap->probes));
	if (heap->breaker) {
		heap->account =
			account_open(shared->budget, SPENDER_HEAP, recording_cpu_ns(recording));
		allocator_probes_burst(heap->probes)->tail_ns =
			account_allowance_ns(heap->account) * SHARE_FOR_WATCHING;
		allow(heap);
	}
	if (!plant(heap, error))
		return NULL;
	begin_sampling(heap);
	return g_steal_pointer(&heap);
}

static void tick(void *self)
{
	struct heap *heap = self;

	pointers_for_each(const struct member, member, heap->recording->members) {
		if (heap->has_probes && !member->has_exited && member_debugger(member))
			stop_for_good(heap, "a debugger or tracer has attached to the target");
	}
	review(heap);
}

static gboolean on_review(void *self)
{
	((struct heap *)self)->review = 0;
	review(self);
	return G_SOURCE_REMOVE;
}

/* The review is deferred, because it drains the stacks, which a notice's handler must not do. */
static void see_notice(void *self, struct member *member G_GNUC_UNUSED, const struct notice *notice)
{
	struct heap *heap = self;

	if (notice->kind != NOTICE_HEAP_PHASE || heap->review)
		return;
	heap->review = g_idle_add_full(G_PRIORITY_HIGH, on_review, heap, NULL);
}

static void withdraw(void *self)
{
	struct heap *heap = self;

	if (!heap->breaker || !heap->has_probes)
		return;
	if (!end_burst(heap))
		stop_for_good(heap, "bpfprof was stopped");
	probe_links_wait();
}

static void drain(void *self)
{
	struct heap *heap = self;
	uint64_t *totals = heap->recording->window->profile->totals;
	const struct allocator_statistics now = allocator_probes_statistics(heap->probes);

	pointers_for_each(struct member, member, heap->recording->members) {
		if (member->is_in_last_drain)
			blocks_end(heap->blocks, member, member->exited_ns);
	}
	totals[TOTAL_ALLOCATOR_HITS] += now.hits - heap->at_drain.hits;
	totals[TOTAL_ALLOCATOR_COST_NS] += now.cost_ns - heap->at_drain.cost_ns;
	heap->at_drain = now;
}

static void stop(void *self, struct recording *recording G_GNUC_UNUSED)
{
	struct heap *heap = self;
	bool has_tripped =
		heap->has_probes && heap->breaker && breaker_tripped_at_ns(heap->breaker);

	if (has_tripped)
		end_burst(heap);
	allocator_probes_burst(heap->probes)->phase = BURST_OVER;
	allocator_probes_remove_all(heap->probes);
	heap->has_probes = false;
	if (heap->burst_share > 0 && !heap->has_stopped) {
		g_autofree char *cost = describe_cost(heap);

		log_info("the heap was recorded in bursts: %s", cost);
	}
}

static void peek(void *self, struct recording *recording)
{
	struct heap *heap = self;

	pointers_for_each(const struct member, member, recording->members)
		blocks_peek(heap->blocks, member, member->exited_ns ?: clock_ns(CLOCK_MONOTONIC));
	count_unsampled_time(heap);
	recording->window->profile->losses[LOSS_HEAP_GAP] += heap->has_stopped;
}

static void resume(void *self, struct recording *recording G_GNUC_UNUSED)
{
	((struct heap *)self)->unsampled_cpu_ns = 0;
}

static void take(void *self, struct recording *recording)
{
	struct heap *heap = self;

	peek(heap, recording);
	pointers_for_each(struct member, member, recording->members)
		blocks_drop(heap->blocks, member);
	blocks_forget_places(heap->blocks);
	/* The blocks whose frees were missed end with this window, so the next can start again. */
	if (heap->has_stopped && heap->account && !recording->is_finishing) {
		heap->has_stopped = false;
		allow(heap);
		account_start_afresh(heap->account);
	}
}

static void complete(void *self, struct profile *profile)
{
	struct heap *heap = self;
	uint64_t *totals = profile->totals;

	/*
	 * A running thread's CPU clock lags and can make this too small, so the probes' own cost is
	 * a floor.
	 */
	totals[TOTAL_HEAP_CPU_NS] =
		MAX(saturating_subtract(totals[TOTAL_CPU_NS], heap->unsampled_cpu_ns),
		    MIN(totals[TOTAL_ALLOCATOR_COST_NS], totals[TOTAL_CPU_NS]));
	totals[TOTAL_SAMPLED_HEAP_CAPTURES] = heap->recording->shared->options.heap_interval > 1;
}

static void add_progress(void *self G_GNUC_UNUSED, struct recording *recording,
			 struct recording_progress *progress)
{
	progress->cost_ns += recording->window->profile->totals[TOTAL_ALLOCATOR_COST_NS];
}

static void see_mappings(void *self, struct member *member)
{
	struct heap *heap = self;
	g_autoptr(GError) error = NULL;

	if (!heap->has_probes || allocator_probes_add(heap->probes, member, &error))
		return;
	log_warning("the heap of process %d is not recorded: %s", member->pid, error->message);
	member_lose(member, LOSS_HEAP_GAP);
}

static void see_fork(void *self, struct member *parent G_GNUC_UNUSED, struct member *child,
		     bool shares_memory)
{
	/* A child that shares its parent's memory is about to run exec. */
	if (!shares_memory || member_is_held(child))
		see_mappings(self, child);
}

static void see_exit(void *self, struct member *member)
{
	allocator_probes_remove(((struct heap *)self)->probes, member);
}

static void forget_member(void *self, struct member *member)
{
	see_exit(self, member);
	blocks_drop(((struct heap *)self)->blocks, member);
}

static void see_stack(void *self, struct member *member, const struct stack_event *event)
{
	if (event->kind != EVENT_TIME)
		blocks_see_event(((struct heap *)self)->blocks, member, event);
}

const struct collector_ops heap_collector = {
	.is_prompt = true,
	.is_wanted = is_wanted,
	.open = heap_new,
	.close = heap_free,
	.tick = tick,
	.drain = drain,
	.withdraw = withdraw,
	.resume = resume,
	.stop = stop,
	.take = take,
	.peek = peek,
	.complete = complete,
	.add_progress = add_progress,
	.see_fork = see_fork,
	.see_mappings = see_mappings,
	.see_notice = see_notice,
	.see_exit = see_exit,
	.forget_member = forget_member,
	.see_stack = see_stack,
};
