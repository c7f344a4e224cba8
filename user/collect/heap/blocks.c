#include "collect/heap/blocks.h"

#include <bpf/bpf.h>

#include "allocator_site.h"
#include "base/units.h"
#include "collect/heap/origins.h"

struct heap_block {
	struct block_key key;
	struct stack_place place;
	uint64_t size, born_ns;
	uint64_t access_records, access_weight;
	uint32_t cpu;
};

struct blocks {
	int sampled_blocks;
	GHashTable *trees; /* By member: its live blocks, by address. */
	struct origins origins;
};

struct blocks *blocks_new(int sampled_blocks)
{
	struct blocks *blocks = g_new0(struct blocks, 1);

	blocks->sampled_blocks = sampled_blocks;
	blocks->trees = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_tree_unref);
	origins_reset(&blocks->origins);
	return blocks;
}

void blocks_free(struct blocks *blocks)
{
	g_hash_table_unref(blocks->trees);
	origins_done(&blocks->origins);
	g_free(blocks);
}

void blocks_forget_places(struct blocks *blocks)
{
	origins_reset(&blocks->origins);
}

static int compare_blocks(const void *a, const void *b, void *data G_GNUC_UNUSED)
{
	return compare_leading_keys(&((const struct block_key *)a)->address,
				    &((const struct block_key *)b)->address);
}

/* Rounds up or down at random, so that sums have no bias. */
static uint64_t round_at_random(double value)
{
	return value < 0x1p63 ? value + g_random_double() : UINT64_MAX;
}

/* `freed` is NULL for a block that is still live. */
static void add_rows(const struct member *member, const struct heap_block *block, uint64_t end_ns,
		     const struct stack_event *freed)
{
	const struct capture_options *options = &member->recording->shared->options;
	struct profile *profile = member->recording->window->profile;
	double weight = MAX((double)options->heap_interval / MAX(block->size, 1), 1);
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
		.watched_byte_ms = !options->exact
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

static GTreeNode *first_block(const struct blocks *blocks, const struct member *member)
{
	GTree *tree = g_hash_table_lookup(blocks->trees, member);

	return tree ? g_tree_node_first(tree) : NULL;
}

bool blocks_are_live(const struct blocks *blocks, const struct member *member)
{
	return first_block(blocks, member);
}

void blocks_drop(struct blocks *blocks, struct member *member)
{
	for (GTreeNode *node = first_block(blocks, member); node; node = g_tree_node_next(node))
		bpf_map_delete_elem(blocks->sampled_blocks, g_tree_node_key(node));
	g_hash_table_remove(blocks->trees, member);
}

void blocks_peek(const struct blocks *blocks, const struct member *member, uint64_t end_ns)
{
	for (GTreeNode *node = first_block(blocks, member); node; node = g_tree_node_next(node))
		add_rows(member, g_tree_node_key(node), end_ns, NULL);
}

void blocks_end(struct blocks *blocks, struct member *member, uint64_t end_ns)
{
	blocks_peek(blocks, member, end_ns);
	blocks_drop(blocks, member);
}

static void see_free(GTree *tree, const struct member *member, const struct stack_event *event)
{
	const struct heap_block *block =
		g_tree_lookup(tree, &(struct block_key){.address = event->block});

	if (!block)
		return;
	add_rows(member, block, event->time_ns, event);
	g_tree_remove(tree, &block->key);
}

static void see_allocation(GTree *tree, const struct member *member,
			   const struct stack_event *event, struct stack_place place)
{
	struct heap_block *block = g_new(struct heap_block, 1);

	/* A block that is still known at this address was freed, and the event was lost. */
	see_free(tree, member, event);
	*block = (struct heap_block){
		.key = {space_program(event->space), event->block},
		.place = place,
		.size = event->size,
		.born_ns = event->time_ns,
		.cpu = event->cpu,
	};
	g_tree_insert(tree, block, block);
}

static int locate_in_block(const void *key, const void *data)
{
	const struct heap_block *block = key;
	uint64_t address = *(const __u64 *)data;

	return address < block->key.address ? -1 : address - block->key.address >= block->size;
}

static void see_accesses(GTree *tree, const struct stack_event *event)
{
	for (unsigned i = 0; i < event->address_count; i++) {
		struct heap_block *block =
			g_tree_search(tree, locate_in_block, &event_addresses(event)[i]);

		if (block) {
			block->access_records++;
			block->access_weight += event->weight;
		}
	}
}

void blocks_see_event(struct blocks *blocks, struct member *member, const struct stack_event *event)
{
	GTreeNode *first = first_block(blocks, member);

	/* The process has run exec since its blocks were allocated, which ended them all. */
	if (first &&
	    ((struct block_key *)g_tree_node_key(first))->program != space_program(event->space))
		blocks_end(blocks, member, member->program_started_ns);

	GTree *tree = g_hash_table_lookup(blocks->trees, member);
	if (!tree) {
		tree = g_tree_new_full(compare_blocks, NULL, g_free, NULL);
		g_hash_table_insert(blocks->trees, member, tree);
	}
	if (event->kind == EVENT_ALLOCATION)
		see_allocation(tree, member, event, origin_of(&blocks->origins, member, event));
	else if (event->kind == EVENT_FREE)
		see_free(tree, member, event);
	else
		see_accesses(tree, event);
}
