#include "collect/heap/blocks.h"

#include "base/units.h"
#include "collect/heap/heap.h"
#include "collect/stacks/sampled.h"

struct heap_block {
	struct block_key key;
	struct stack_place place;
	uint64_t size, born_ns;
	uint64_t access_records, access_weight;
	uint32_t cpu;
};

static int compare_blocks(const void *a, const void *b, void *data G_GNUC_UNUSED)
{
	return compare_leading_keys(&((const struct block_key *)a)->address,
				    &((const struct block_key *)b)->address);
}

/* Right on average, where rounding to the nearest would not be. */
static uint64_t round_at_random(double value)
{
	return value < 0x1p63 ? value + g_random_double() : UINT64_MAX;
}

/* `freed` is NULL for a block that is still live. */
static void add_rows(const struct member *member, const struct heap_block *block, uint64_t end_ns,
		     const struct stack_event *freed)
{
	const struct capture *capture = member->recording->capture;
	struct profile *profile = member->recording->window->profile;
	double weight = MAX((double)capture->options.heap_interval / MAX(block->size, 1), 1);
	double lifetime_ns = saturating_subtract(end_ns, block->born_ns);
	uint64_t blocks = round_at_random(weight), bytes = round_at_random(weight * block->size);
	const struct heap_site site = {
		.at = block->place.at,
		.context = block->place.context,
		.samples = 1,
		.blocks = blocks,
		.bytes = bytes,
		.live_blocks = freed ? 0 : blocks,
		.live_bytes = freed ? 0 : bytes,
		.lifetime_us = round_at_random(blocks * lifetime_ns / NS_PER_US),
		.migrated_blocks = freed && freed->cpu != block->cpu ? blocks : 0,
		.watched_byte_ms = capture->sampler
					   ? round_at_random(block->size * lifetime_ns / NS_PER_MS)
					   : 0,
		.access_records = block->access_records,
		.access_weight = block->access_weight,
	};

	table_add(&profile->heap_sites, &site);
	table_add(&profile->heap_cpus,
		  &(struct heap_cpu){site.at, site.context, block->cpu, blocks, 0});
	if (freed)
		table_add(&profile->heap_cpus,
			  &(struct heap_cpu){site.at, site.context, freed->cpu, 0, blocks});
}

void blocks_drop(struct member *member)
{
	struct heap *heap = member->recording->capture->heap;

	for (GTreeNode *node = member->blocks ? g_tree_node_first(member->blocks) : NULL; node;
	     node = g_tree_node_next(node))
		heap_forget_block(heap, g_tree_node_key(node));
	g_clear_pointer(&member->blocks, g_tree_unref);
}

void blocks_end(struct member *member, uint64_t end_ns)
{
	for (GTreeNode *node = member->blocks ? g_tree_node_first(member->blocks) : NULL; node;
	     node = g_tree_node_next(node))
		add_rows(member, g_tree_node_key(node), end_ns, NULL);
	blocks_drop(member);
}

static struct heap_block *find_block(const struct member *member, uint64_t address)
{
	const struct block_key key = {.address = address};

	return member->blocks ? g_tree_lookup(member->blocks, &key) : NULL;
}

static void see_free(struct member *member, const struct stack_event *event)
{
	const struct heap_block *block = find_block(member, event->block);

	if (!block)
		return;
	add_rows(member, block, event->time_ns, event);
	g_tree_remove(member->blocks, &block->key);
}

static void see_allocation(struct member *member, const struct stack_event *event)
{
	struct heap_block *block = g_new(struct heap_block, 1);

	/* If the event of its free was lost, an older block there ends now. */
	see_free(member, event);
	*block = (struct heap_block){
		.key = {space_program(event->space), event->block},
		.place = place_of_stack(member, event),
		.size = event->size,
		.born_ns = event->time_ns,
		.cpu = event->cpu,
	};
	member->blocks = member->blocks ?: g_tree_new_full(compare_blocks, NULL, g_free, NULL);
	g_tree_insert(member->blocks, block, block);
}

static int locate_in_block(const void *key, const void *data)
{
	const struct heap_block *block = key;
	uint64_t address = *(const __u64 *)data;

	return address < block->key.address ? -1 : address - block->key.address >= block->size;
}

static void see_accesses(struct member *member, const struct stack_event *event)
{
	for (unsigned i = 0; member->blocks && i < event->address_count; i++) {
		struct heap_block *block =
			g_tree_search(member->blocks, locate_in_block, &event_addresses(event)[i]);

		if (block) {
			block->access_records++;
			block->access_weight += event->weight;
		}
	}
}

void blocks_see_event(struct member *member, const struct stack_event *event)
{
	GTreeNode *first = member->blocks ? g_tree_node_first(member->blocks) : NULL;

	/* The process has run exec since. */
	if (first &&
	    ((struct block_key *)g_tree_node_key(first))->program != space_program(event->space))
		blocks_end(member, member->program_started_ns);
	if (event->kind == EVENT_ALLOCATION)
		see_allocation(member, event);
	else if (event->kind == EVENT_FREE)
		see_free(member, event);
	else
		see_accesses(member, event);
}
