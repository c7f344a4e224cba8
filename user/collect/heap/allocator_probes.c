#include "collect/heap/allocator_probes.h"

#include <bpf/bpf.h>

#include "allocator.skel.h"
#include "base/log.h"
#include "binary/effects.h"
#include "collect/heap/sites.h"
#include "collect/kernel/events.h"
#include "collect/probes/costs.h"
#include "collect/probes/live_code.h"
#include "collect/probes/safety.h"
#include "probing.h"
#include "target/process.h"

/* One file's allocator, and its range in the BPF program's array of sites. */
struct allocator {
	unsigned first_site, site_count;
	uint64_t copied_bytes;
	bool is_announced;
};

struct allocator_probes {
	struct allocator_bpf *bpf;
	struct breaker *breaker;
	struct hit_costs costs;
	uint64_t planting_cost_ns;
	unsigned site_count;
	GHashTable *allocators; /* By image. */
	GHashTable *links;	/* By member: a table from image to link, or to NULL for none. */
};

static int program_of(const struct allocator_probes *probes)
{
	return bpf_program__fd(probes->bpf->progs.on_allocator);
}

struct allocator_probes *allocator_probes_new(const struct shared_state *shared,
					      struct breaker *breaker, GError **error)
{
	owned(allocator_probes) probes = g_new0(struct allocator_probes, 1);
	struct allocator_bpf *bpf = probes->bpf = allocator_bpf__open();

	probes->breaker = breaker;
	probes->allocators = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)image_unref, g_free);
	probes->links = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
	if (bpf) {
		bpf->rodata->sampling_interval = shared->options.heap_interval;
		bpf->rodata->is_budgeted = breaker;
		share_maps_with(shared, bpf->obj);
		if (breaker)
			breaker_share_maps(breaker, bpf->obj);
		if (probe_links_are_multi())
			bpf_program__set_expected_attach_type(bpf->progs.on_allocator,
							      ATTACH_UPROBE_MULTI);
	}
	if (!bpf || allocator_bpf__load(bpf) != 0) {
		kernel_fail(error, "load the BPF program for allocators");
		return NULL;
	}
	probes->costs = cost_of_hits(program_of(probes));
	return g_steal_pointer(&probes);
}

void allocator_probes_free(struct allocator_probes *probes)
{
	g_hash_table_unref(probes->links);
	g_hash_table_unref(probes->allocators);
	allocator_bpf__destroy(probes->bpf);
	g_free(probes);
}

static struct allocator *allocator_of(struct allocator_probes *probes, const struct member *member,
				      struct image *image)
{
	struct allocator *allocator = g_hash_table_lookup(probes->allocators, image);

	if (allocator)
		return allocator;
	allocator = g_new0(struct allocator, 1);
	allocator->first_site = probes->site_count;
	g_hash_table_insert(probes->allocators, image_ref(image), allocator);

	g_autoptr(GArray) sites = allocator_sites(image->binary);
	if (probes->site_count + sites->len > MAX_ALLOCATOR_SITES) {
		log_warning("the allocator in %s is not recorded: all together may have %d probes",
			    image->path, MAX_ALLOCATOR_SITES);
		member_lose(member, LOSS_HEAP_GAP);
		return allocator;
	}

	g_autoptr(GArray) addresses = array_new(uint64_t);
	array_for_each(struct allocator_site, site, sites) {
		g_array_append_vals(addresses, &site->address, 1);
		site->hidden_code = instruction_hidden_code(image->binary, site->address);
		site->cost_ns = cost_of_hit(&probes->costs, image->binary, site->address);
		probes->bpf->bss->sites[probes->site_count++] = *site;
		log_debug("allocator probe at %#llx of %s: %u ns", site->address, image->path,
			  site->cost_ns);
	}
	allocator->site_count = sites->len;
	allocator->copied_bytes = bytes_copied_for(addresses);
	return allocator;
}

static struct probe_link *link_allocator(struct allocator_probes *probes,
					 const struct allocator *allocator, struct member *member,
					 struct image *image, GError **error)
{
	owned(live_code) live_code = live_code_new(member, image);
	g_autofree uint64_t *offsets = g_new(uint64_t, allocator->site_count);
	g_autofree uint64_t *cookies = g_new(uint64_t, allocator->site_count);
	g_autofree bool *refused = g_new0(bool, allocator->site_count);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", binary_fd(image->binary));
	const struct uprobe_request request = {
		program_of(probes), path, member->pid, offsets, cookies, allocator->site_count};
	pid_t live_thread = process_live_thread(member->pid);

	if (live_thread && live_thread != member->pid)
		return fail_null(error,
				 "the kernel plants no probes once a main thread has exited");
	for (unsigned i = 0; i < request.count; i++) {
		uint64_t address = probes->bpf->bss->sites[allocator->first_site + i].address;

		cookies[i] = cookie_make(member->serial, 0, allocator->first_site + i);
		if (!binary_address_to_offset(image->binary, address, &offsets[i]) ||
		    !live_code_matches(live_code, address))
			return fail_null(error, "the process has changed its code");
	}

	owned(probe_link) link = probe_link_new(&request, probes->breaker, refused, error);
	/* With the probe on an entry or an exit missing, blocks would seem to leak. */
	if (link && memchr(refused, true, request.count))
		return fail_null(error, "the kernel refused one of its probes");
	return g_steal_pointer(&link);
}

static void free_link(void *link)
{
	if (link)
		probe_link_free(link);
}

static void announce(const struct allocator_probes *probes, struct allocator *allocator,
		     const struct image *image)
{
	if (!allocator->is_announced)
		log_info("probing the allocator in %s; %s, each allocation will "
			 "take about %.1f us longer and each free %.1f us",
			 image->path, probes->breaker ? "while the budget lasts" : "with no budget",
			 2 * probes->costs.emulated_ns / 1e3, probes->costs.emulated_ns / 1e3);
	allocator->is_announced = true;
}

static void probe_mapping(struct allocator_probes *probes, struct member *member, GHashTable *links,
			  const struct mapping *mapping)
{
	struct image *image = mapping->image;
	struct allocator *allocator = allocator_of(probes, member, image);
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
		announce(probes, allocator, image);
		/*
		 * Planting only interrupts a process that is running. With more processes than CPUs
		 * most are not, so the rest are not charged for.
		 */
		if (g_hash_table_size(probes->links) <= g_get_num_processors())
			probes->planting_cost_ns += allocator->site_count * cost_of_interrupt();
		link = link_allocator(probes, allocator, member, image, &error);
	}
	g_hash_table_insert(links, image, link);
	if (!error || !member_space(member))
		return;
	log_warning("the allocator in %s is not recorded for process %d: %s", image->path,
		    member->pid, error->message);
	member_lose(member, LOSS_HEAP_GAP);
}

static bool is_file(const struct mapping *mapping)
{
	return mapping->image->binary && mapping->image->path[0] == '/';
}

static bool check_safety(struct allocator_probes *probes, const struct member *member,
			 GHashTable *links, GError **error)
{
	g_autoptr(GPtrArray) unprobed = g_ptr_array_new();
	uint64_t copied_bytes = 0;

	array_for_each(const struct mapping, mapping, history_latest(member->history)) {
		if (!is_file(mapping) || g_hash_table_contains(links, mapping->image))
			continue;
		copied_bytes += allocator_of(probes, member, mapping->image)->copied_bytes;
		g_ptr_array_add(unprobed, mapping->image);
	}
	if (copied_bytes == 0 || check_probes_are_safe(member, copied_bytes, error))
		return true;
	pointers_for_each(struct image, image, unprobed)
		g_hash_table_insert(links, image, NULL);
	return false;
}

bool allocator_probes_add(struct allocator_probes *probes, struct member *member, GError **error)
{
	GArray *mappings = history_latest(member->history);
	GHashTable *links = g_hash_table_lookup(probes->links, member);

	if (!mappings || !member_space(member))
		return true;
	if (!links) {
		links = g_hash_table_new_full(NULL, NULL, NULL, free_link);
		g_hash_table_insert(probes->links, member, links);
	}
	if (!check_safety(probes, member, links, error))
		return false;
	array_for_each(const struct mapping, mapping, mappings) {
		if (is_file(mapping))
			probe_mapping(probes, member, links, mapping);
	}
	return true;
}

void allocator_probes_remove(struct allocator_probes *probes, const struct member *member)
{
	g_hash_table_remove(probes->links, member);
}

void allocator_probes_remove_all(struct allocator_probes *probes)
{
	g_hash_table_remove_all(probes->links);
}

volatile struct heap_burst *allocator_probes_burst(struct allocator_probes *probes)
{
	return &probes->bpf->bss->burst;
}

int allocator_probes_blocks_map(const struct allocator_probes *probes)
{
	return bpf_map__fd(probes->bpf->maps.sampled_blocks);
}

struct allocator_statistics allocator_probes_statistics(const struct allocator_probes *probes)
{
	int cpus = libbpf_num_possible_cpus();
	g_autofree struct allocator_statistics *parts = g_new0(struct allocator_statistics, cpus);
	struct allocator_statistics sum = {.cost_ns = probes->planting_cost_ns};

	bpf_map_lookup_elem(bpf_map__fd(probes->bpf->maps.statistics), &(uint32_t){0}, parts);
	for (int cpu = 0; cpu < cpus; cpu++) {
		sum.hits += parts[cpu].hits;
		sum.cost_ns += parts[cpu].cost_ns;
	}
	return sum;
}
