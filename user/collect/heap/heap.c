#include "collect/heap/heap.h"

#include <bpf/bpf.h>

#include "allocator.skel.h"
#include "base/log.h"
#include "collect/costs.h"
#include "collect/heap/sites.h"
#include "collect/member.h"
#include "collect/probes/live_code.h"
#include "probing.h"
#include "target/process.h"

/* A file's share of the BPF program's sites. */
struct allocator {
	unsigned first_site, site_count;
	bool is_announced;
};

struct heap {
	struct allocator_bpf *bpf;
	struct hit_costs costs;
	unsigned site_count;
	GHashTable *allocators; /* By image. */
	GHashTable *links;	/* By member: a table from image to link, or to NULL for none. */
};

static int program_of(const struct heap *heap)
{
	return bpf_program__fd(heap->bpf->progs.on_allocator);
}

struct heap *heap_new(struct capture *capture, GError **error)
{
	owned(heap) heap = g_new0(struct heap, 1);
	struct allocator_bpf *bpf = heap->bpf = allocator_bpf__open();

	heap->allocators = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)image_unref, g_free);
	heap->links = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
	if (bpf) {
		bpf->rodata->sampling_interval = capture->options.heap_interval;
		capture_lend_maps(capture, bpf->obj);
		if (probe_links_are_multi())
			bpf_program__set_expected_attach_type(bpf->progs.on_allocator,
							      ATTACH_UPROBE_MULTI);
	}
	if (!bpf || allocator_bpf__load(bpf) != 0) {
		kernel_fail(error, "load the BPF program for allocators");
		return NULL;
	}
	heap->costs = cost_of_hits(program_of(heap));
	return g_steal_pointer(&heap);
}

void heap_free(struct heap *heap)
{
	g_hash_table_unref(heap->links);
	g_hash_table_unref(heap->allocators);
	allocator_bpf__destroy(heap->bpf);
	g_free(heap);
}

static struct allocator *allocator_of(struct heap *heap, struct image *image)
{
	struct allocator *allocator = g_hash_table_lookup(heap->allocators, image);

	if (allocator)
		return allocator;
	allocator = g_new0(struct allocator, 1);
	allocator->first_site = heap->site_count;
	g_hash_table_insert(heap->allocators, image_ref(image), allocator);

	g_autoptr(GArray) sites = allocator_sites(image->binary);
	if (heap->site_count + sites->len > MAX_ALLOCATOR_SITES) {
		log_warning("the allocator in %s is not recorded: all together may have %d probes",
			    image->path, MAX_ALLOCATOR_SITES);
		return allocator;
	}
	array_for_each(struct allocator_site, site, sites) {
		site->hidden_byte = *binary_bytes(image->binary, site->address, 1);
		site->cost_ns = cost_of_hit(&heap->costs, image->binary, site->address);
		heap->bpf->bss->sites[heap->site_count++] = *site;
		log_debug("allocator probe at %#llx of %s: %u ns", site->address, image->path,
			  site->cost_ns);
	}
	allocator->site_count = sites->len;
	return allocator;
}

static struct probe_link *link_allocator(struct heap *heap, const struct allocator *allocator,
					 struct member *member, struct image *image, GError **error)
{
	owned(live_code) live_code = live_code_new(member, image);
	g_autofree uint64_t *offsets = g_new(uint64_t, allocator->site_count);
	g_autofree uint64_t *cookies = g_new(uint64_t, allocator->site_count);
	g_autofree bool *refused = g_new0(bool, allocator->site_count);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", binary_fd(image->binary));
	const struct uprobe_request request = {program_of(heap), path,	  member->pid,
					       offsets,		 cookies, allocator->site_count};
	pid_t live_thread = process_live_thread(member->pid);

	if (live_thread && live_thread != member->pid)
		return fail_null(error,
				 "the kernel plants no probes once a main thread has exited");
	for (unsigned i = 0; i < request.count; i++) {
		uint64_t address = heap->bpf->bss->sites[allocator->first_site + i].address;

		cookies[i] = cookie_make(member->serial, 0, allocator->first_site + i);
		if (!binary_address_to_offset(image->binary, address, &offsets[i]) ||
		    !live_code_matches(live_code, address))
			return fail_null(error, "the process has changed its code");
	}

	owned(probe_link) link = probe_link_new(&request, refused, error);
	/* With a way in or out missing, blocks would seem to leak. */
	if (link && memchr(refused, true, request.count))
		return fail_null(error, "the kernel refused one of its probes");
	return g_steal_pointer(&link);
}

static void free_link(void *link)
{
	if (link)
		probe_link_free(link);
}

static void announce(const struct heap *heap, struct allocator *allocator,
		     const struct image *image)
{
	if (!allocator->is_announced)
		log_info("probing the allocator in %s; outside the budget, each allocation will "
			 "take about %.1f us longer and each free %.1f us",
			 image->path, 2 * heap->costs.emulated_ns / 1e3,
			 heap->costs.emulated_ns / 1e3);
	allocator->is_announced = true;
}

static void probe_mapping(struct heap *heap, struct member *member, GHashTable *links,
			  const struct mapping *mapping)
{
	struct image *image = mapping->image;
	struct allocator *allocator = allocator_of(heap, image);
	bool is_linked = g_hash_table_lookup(links, image);
	g_autoptr(GError) error = NULL;
	struct probe_link *link = NULL;

	if (allocator->site_count == 0 ||
	    (g_hash_table_contains(links, image) && !(is_linked && mapping->is_copy)))
		return;
	if (mapping->is_copy) {
		g_autoptr(GArray) sites = allocator_sites(image->binary);

		if (is_linked)
			live_code_repair(member, mapping, sites);
		fail(&error, "the process runs a copy of this code, which the kernel cannot probe");
	} else {
		announce(heap, allocator, image);
		link = link_allocator(heap, allocator, member, image, &error);
	}
	g_hash_table_insert(links, image, link);
	if (error && member_is_alive(member))
		log_warning("the allocator in %s is not recorded for process %d: %s", image->path,
			    member->pid, error->message);
}

void heap_probe(struct heap *heap, struct member *member)
{
	GArray *mappings = history_latest(member->history);
	GHashTable *links = g_hash_table_lookup(heap->links, member);

	if (!mappings || !member_is_alive(member))
		return;
	if (!links) {
		links = g_hash_table_new_full(NULL, NULL, NULL, free_link);
		g_hash_table_insert(heap->links, member, links);
	}
	array_for_each(const struct mapping, mapping, mappings) {
		if (mapping->image->binary && mapping->image->path[0] == '/')
			probe_mapping(heap, member, links, mapping);
	}
}

void heap_unprobe(struct heap *heap, const struct member *member)
{
	g_hash_table_remove(heap->links, member);
}

void heap_forget_block(struct heap *heap, const struct block_key *block)
{
	bpf_map_delete_elem(bpf_map__fd(heap->bpf->maps.sampled_blocks), block);
}

struct allocator_statistics heap_statistics(const struct heap *heap)
{
	int cpus = libbpf_num_possible_cpus();
	g_autofree struct allocator_statistics *parts = g_new0(struct allocator_statistics, cpus);
	struct allocator_statistics sum = {0};

	bpf_map_lookup_elem(bpf_map__fd(heap->bpf->maps.statistics), &(uint32_t){0}, parts);
	for (int cpu = 0; cpu < cpus; cpu++) {
		sum.hits += parts[cpu].hits;
		sum.cost_ns += parts[cpu].cost_ns;
	}
	return sum;
}
