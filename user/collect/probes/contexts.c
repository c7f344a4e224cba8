#include "collect/probes/contexts.h"

#include "probing.h"
#include "profile/context_tree.h"

/* The values of a row, whose key is the hash. Module number N in a location is images[N - 1]. */
struct definition {
	uint64_t parent;
	location_t site, function;
	uint64_t entries; /* In the open window, as is the id. */
	uint64_t id;
};

struct defined_context {
	uint64_t hash;
	struct definition definition;
};

struct exact_contexts {
	struct recording *recording;
	struct table definitions;
	GPtrArray *images;
};

struct exact_contexts *exact_contexts_new(struct recording *recording)
{
	struct exact_contexts *contexts = g_new(struct exact_contexts, 1);

	contexts->recording = recording;
	contexts->images = g_ptr_array_new_with_free_func((GDestroyNotify)image_unref);
	table_init(&contexts->definitions, sizeof(struct defined_context), 1);
	return contexts;
}

void exact_contexts_free(struct exact_contexts *contexts)
{
	table_done(&contexts->definitions);
	g_ptr_array_unref(contexts->images);
	g_free(contexts);
}

static location_t locate(struct exact_contexts *contexts, uint64_t space, uint64_t address)
{
	const struct mapping *mapping =
		member_find(member_by_space(contexts->recording->shared, space), space, address);
	unsigned index = contexts->images->len;

	if (!mapping)
		return LOCATION_UNKNOWN;
	if (!g_ptr_array_find(contexts->images, mapping->image, &index)) {
		if (index == MAX_MODULES)
			return LOCATION_UNKNOWN;
		g_ptr_array_add(contexts->images, image_ref(mapping->image));
	}
	return location_make(index + 1, address - mapping->bias);
}

void exact_contexts_add(struct exact_contexts *contexts, const struct count_slot *slot)
{
	const struct count_key *key = &slot->key;
	struct definition *known = (void *)table_values(&contexts->definitions, &slot->hash);
	bool has_room = known || contexts->definitions.rows->len < MAX_EXACT_CONTEXTS;
	uint64_t function = key->detail & ~(DETAIL_CONTEXT | DETAIL_TOO_DEEP);

	if (!has_room || key->detail & DETAIL_TOO_DEEP)
		contexts->recording->window->profile->losses[LOSS_CONTEXT_TREE_FULL] +=
			slot->weight;
	if (known)
		known->entries += slot->weight;
	else if (has_room)
		table_add(&contexts->definitions,
			  &(struct defined_context){
				  slot->hash,
				  {key->to, locate(contexts, key->space, key->from),
				   locate(contexts, key->space, function), slot->weight, 0}});
}

static location_t in_window(const struct exact_contexts *contexts, location_t location)
{
	uint32_t module = location_module(location);

	return module ? location_make(window_module(contexts->recording->window,
						    contexts->images->pdata[module - 1]),
				      location_address(location))
		      : LOCATION_UNKNOWN;
}

uint64_t exact_contexts_id(struct exact_contexts *contexts, uint64_t hash)
{
	struct definition *known = (void *)table_values(&contexts->definitions, &hash);

	if (!known || known->id)
		return known ? known->id : 0;

	/* BPF limits the depth, and so this recursion. */
	uint64_t parent = known->parent == PARENT_NONE
				  ? CONTEXT_OUTERMOST
				  : exact_contexts_id(contexts, known->parent) ?: CONTEXT_CALLERS_UNKNOWN;
	location_t site = parent > CONTEXT_CALLERS_UNKNOWN ? known->site : LOCATION_UNKNOWN;

	return known->id = profile_add_context(contexts->recording->window->profile, parent,
					       in_window(contexts, site),
					       in_window(contexts, known->function));
}

void exact_contexts_peek(struct exact_contexts *contexts)
{
	struct profile *profile = contexts->recording->window->profile;

	table_for_each(const struct defined_context, row, &contexts->definitions) {
		if (row->definition.entries)
			table_add(&profile->context_entries,
				  &(struct context_entry){exact_contexts_id(contexts, row->hash),
							  row->definition.entries});
	}
	table_for_each(struct defined_context, row, &contexts->definitions)
		row->definition.id = 0;
}

void exact_contexts_take(struct exact_contexts *contexts)
{
	exact_contexts_peek(contexts);
	table_for_each(struct defined_context, row, &contexts->definitions)
		row->definition.entries = 0;
}
