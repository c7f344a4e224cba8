#include "collect/probes/set.h"

#include <bpf/bpf.h>

#include "base/units.h"
#include "binary/effects.h"
#include "collect/probes/choice.h"
#include "collect/probes/link.h"
#include "collect/probes/live_code.h"
#include "collect/probes/safety.h"
#include "probes.skel.h"
#include "target/process.h"

/* The count map holds a slot for each pair of a site and a caller. */
#define EXACT_SLOTS_PER_SITE 16
#define FEWEST_SLOTS (1 << 14)
#define MOST_SLOTS (1 << 18)

static bool is_exact(const struct probe_set *set)
{
	return set->options.depth != PLAN_ENTRIES;
}

static struct bpf_program *chosen_program(const struct probe_set *set)
{
	return set->options.contexts ? set->bpf->progs.on_probe_in_context
				     : set->bpf->progs.on_probe;
}

static int program_of(const struct probe_set *set)
{
	return bpf_program__fd(chosen_program(set));
}

static bool load(struct probe_set *set, uint32_t sites, GError **error)
{
	struct probes_bpf *bpf = set->bpf = probes_bpf__open();
	uint64_t slots = is_exact(set) ? (uint64_t)sites * EXACT_SLOTS_PER_SITE : 0;
	uint64_t code_start, code_end;

	if (!bpf)
		return kernel_fail(error, "open the BPF program for probes");
	binary_code_range(set->image->binary, &code_start, &code_end);
	bpf->rodata->code_start = code_start;
	bpf->rodata->code_end = code_end;
	bpf->rodata->set_number = set->number;
	bpf->rodata->is_budgeted = !is_exact(set);
	bpf->rodata->wants_edges = set->options.depth == PLAN_EDGES;
	if (set->options.contexts)
		slots = MOST_SLOTS;
	share_maps_with(set->recording->shared, bpf->obj);
	if (set->options.breaker)
		breaker_share_maps(set->options.breaker, bpf->obj);
	drain_set_size(bpf, 1u << g_bit_storage(CLAMP(slots, FEWEST_SLOTS, MOST_SLOTS) - 1));
	bpf_map__set_max_entries(bpf->maps.probes, MAX(sites, 1));
	if (probe_links_are_multi())
		bpf_program__set_expected_attach_type(chosen_program(set), ATTACH_UPROBE_MULTI);
	bpf_program__set_autoload(bpf->progs.on_probe, !set->options.contexts);
	bpf_program__set_autoload(bpf->progs.on_probe_in_context, set->options.contexts);
	bpf_program__set_autoload(bpf->progs.mark_thread, is_exact(set));
	bpf_program__set_autoload(bpf->progs.on_thread_exit, is_exact(set));
	bpf_program__set_autoattach(bpf->progs.mark_thread, false);
	bpf_program__set_autoattach(chosen_program(set), false);
	if (probes_bpf__load(bpf) != 0 || probes_bpf__attach(bpf) != 0)
		return kernel_fail(error, "load the BPF program for probes");
	if (!(set->probe_memory = kernel_map_memory(bpf->maps.probes, error)))
		return false;
	set->probes = (void *)g_bytes_get_data(set->probe_memory, NULL);
	return drain_init(&set->drain, bpf->maps.counts, &bpf->bss->count_control, error);
}

/* Tells the BPF program of the sites that the plan has gained. */
static void publish_sites(struct probe_set *set)
{
	struct binary *binary = set->image->binary;
	GArray *sites = plan_sites(set->plan);

	for (uint32_t i = set->states->len; i < sites->len; i++) {
		struct probe *probe = &set->probes[i];

		probe->site = g_array_index(sites, struct probe_site, i);
		probe->hidden_code = instruction_hidden_code(binary, probe->site.address);
		probe->cost_ns = cost_of_hit(&set->costs, binary, probe->site.address);
	}
	g_array_set_size(set->states, sites->len);
}

static uint32_t add_function(struct probe_set *set, const struct function *function)
{
	g_ptr_array_add(set->functions, (void *)function);
	return plan_add(set->plan, function);
}

static void plan_everything(struct probe_set *set)
{
	GArray *functions = binary_functions(set->image->binary);

	for (size_t i = 0; i < functions->len; i++) {
		if (set->chosen[i])
			add_function(set, &g_array_index(functions, struct function, i));
	}
	plan_complete(set->plan);
}

static uint64_t count_copied_bytes(const struct probe_set *set)
{
	GArray *functions = binary_functions(set->image->binary);
	g_autoptr(GArray) addresses = array_new(uint64_t);

	array_for_each(const struct probe_site, site, plan_sites(set->plan))
		g_array_append_vals(addresses, &site->address, 1);
	for (unsigned i = 0; i < functions->len && !is_exact(set); i++) {
		if (set->chosen[i])
			g_array_append_val(addresses,
					   g_array_index(functions, struct function, i).address);
	}
	return bytes_copied_for(addresses);
}

struct probe_set *probe_set_new(struct recording *recording, struct image *image, uint32_t number,
				const struct set_options *options, GError **error)
{
	owned(probe_set) set = g_new(struct probe_set, 1);

	*set = (struct probe_set){
		.recording = recording,
		.image = image_ref(image),
		.number = number,
		.options = *options,
		.plan = plan_new(image->binary, options->depth),
		.functions = g_ptr_array_new(),
		.states = array_new(struct site_state),
		.shards = g_ptr_array_new(),
		.hosts = g_hash_table_new(NULL, NULL),
	};
	tallies_reset(&set->tallies);
	set->chosen = chosen_functions(&recording->options, image->binary);
	for (unsigned i = 0; i < binary_functions(image->binary)->len; i++)
		set->chosen_count += set->chosen[i];
	if (is_exact(set))
		plan_everything(set);
	set->copied_bytes = count_copied_bytes(set);

	uint32_t sites =
		(is_exact(set) ? plan_sites(set->plan) : binary_functions(image->binary))->len;
	if (sites > MAX_PROBE_SITES)
		return fail_null(error, "%s needs over %u probes; choose functions with --only",
				 image->path, MAX_PROBE_SITES);
	if (!load(set, sites, error))
		return NULL;
	set->costs = cost_of_hits(program_of(set));
	publish_sites(set);
	return g_steal_pointer(&set);
}

void probe_set_free(struct probe_set *set)
{
	probe_set_remove_all(set);
	drain_done(&set->drain);
	g_bytes_unref(set->probe_memory);
	probes_bpf__destroy(set->bpf);
	tallies_done(&set->tallies);
	g_hash_table_unref(set->hosts);
	g_ptr_array_unref(set->shards);
	g_array_unref(set->states);
	g_ptr_array_unref(set->functions);
	g_free(set->chosen);
	plan_free(set->plan);
	image_unref(set->image);
	g_free(set);
}

uint32_t probe_set_choose(struct probe_set *set, const struct function *function)
{
	uint32_t site = add_function(set, function);

	publish_sites(set);
	return site;
}

static void refuse(struct probe_set *set, uint32_t site)
{
	struct site_state *state = probe_set_state(set, site);

	set->recording->window->profile->losses[LOSS_REFUSED_PROBE] += !state->was_refused;
	state->was_refused = true;
}

static bool link_shard(struct probe_set *set, struct shard *shard, struct member *member,
		       GError **error)
{
	struct binary *binary = set->image->binary;
	owned(live_code) live_code = live_code_new(member, set->image);
	g_autofree uint64_t *offsets = g_new(uint64_t, shard->sites->len);
	g_autofree uint64_t *cookies = g_new(uint64_t, shard->sites->len);
	g_autofree bool *refused = g_new0(bool, shard->sites->len);
	/* This opens the file that was planned, even if its path now names another. */
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", binary_fd(binary));
	struct uprobe_request request = {program_of(set), path, member->pid, offsets, cookies, 0};

	array_for_each(const uint32_t, site, shard->sites) {
		const struct site_state *state = probe_set_state(set, *site);
		uint64_t address = set->probes[*site].site.address;

		if (state->was_refused ||
		    !binary_address_to_offset(binary, address, &offsets[request.count]) ||
		    (!state->shard && !live_code_matches(live_code, address)))
			refuse(set, *site);
		else
			cookies[request.count++] =
				cookie_make(member->serial, state->generation, *site);
	}
	if (!member_space(member))
		return true;
	if (!probe_links_are_multi())
		request.pid = process_live_thread(member->pid) ?: member->pid;

	g_autoptr(GError) cause = NULL;
	owned(probe_link) link = probe_link_new(&request, set->options.breaker, refused, &cause);
	if (!member_space(member))
		return true;
	if (!link) {
		g_propagate_error(error, g_steal_pointer(&cause));
		return false;
	}
	for (unsigned i = 0; i < request.count; i++) {
		if (refused[i])
			refuse(set, cookie_site(cookies[i]));
	}
	g_hash_table_insert(shard->links, member, g_steal_pointer(&link));
	return true;
}

static void start_site(struct probe_set *set, uint32_t site, struct shard *shard)
{
	struct site_state *state = probe_set_state(set, site);

	if (!state->shard) {
		state->planted_at = set->recording->cpu_ns;
		set->planted++;
	}
	state->shard = shard;
	state->was_placed = true;
	set->probes[site].is_live = true;
}

static void stop_site(struct probe_set *set, uint32_t site, uint64_t cpu_ns)
{
	struct site_state *state = probe_set_state(set, site);

	set->probes[site].is_live = false;
	state->probed_ns += saturating_subtract(
		cpu_ns, MAX(state->planted_at, set->recording->window->cpu_at_start));
	state->shard = NULL;
	set->planted--;
}

struct shard *probe_set_plant(struct probe_set *set, GArray *sites, GError **error)
{
	struct shard *shard = g_new(struct shard, 1);
	GHashTableIter hosts;
	void *member;

	*shard = (struct shard){
		sites, g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)probe_link_free)};
	g_ptr_array_add(set->shards, shard);
	array_for_each(const uint32_t, site, sites)
		probe_set_state(set, *site)->generation++;
	g_hash_table_iter_init(&hosts, set->hosts);
	while (g_hash_table_iter_next(&hosts, &member, NULL)) {
		if (!link_shard(set, shard, member, error)) {
			probe_set_remove(set, shard);
			return NULL;
		}
	}
	recording_cpu_ns(set->recording);
	array_for_each(const uint32_t, site, sites) {
		if (!probe_set_state(set, *site)->was_refused)
			start_site(set, *site, shard);
	}
	return shard;
}

static void remove_shard(struct probe_set *set, struct shard *shard, uint64_t cpu_ns)
{
	array_for_each(const uint32_t, site, shard->sites) {
		if (probe_set_state(set, *site)->shard == shard)
			stop_site(set, *site, cpu_ns);
	}
	g_ptr_array_remove_fast(set->shards, shard);
	g_hash_table_unref(shard->links);
	g_array_unref(shard->sites);
	g_free(shard);
}

void probe_set_remove(struct probe_set *set, struct shard *shard)
{
	remove_shard(set, shard, set->recording->cpu_ns);
}

void probe_set_remove_all_as_of(struct probe_set *set, uint64_t cpu_ns)
{
	while (set->shards->len > 0)
		remove_shard(set, set->shards->pdata[0], cpu_ns);
}

void probe_set_remove_all(struct probe_set *set)
{
	probe_set_remove_all_as_of(set, set->recording->cpu_ns);
}

void probe_set_abandon(struct probe_set *set)
{
	probe_set_count(set, false);
	probe_set_remove_all(set);
	set->is_abandoned = set->has_gap = true;
}

static bool write_host(const struct probe_set *set, const struct member *member, bool is_counting)
{
	const struct probe_host host = {clock_ns(CLOCK_MONOTONIC), is_counting};

	return bpf_map_update_elem(bpf_map__fd(set->bpf->maps.hosts), &member->serial, &host,
				   BPF_ANY) == 0;
}

static void mark_threads(const struct probe_set *set, const struct member *member)
{
	char nothing;

	if (is_exact(set))
		kernel_iterate(set->bpf->progs.mark_thread,
			       (union bpf_iter_link_info){.task.pid = member->pid}, &nothing, 1);
}

bool probe_set_add_host(struct probe_set *set, struct member *member, GError **error)
{
	g_hash_table_add(set->hosts, member);
	pointers_for_each(struct shard, shard, set->shards) {
		if (!link_shard(set, shard, member, error))
			return false;
	}
	if (!write_host(set, member, set->is_counting))
		return fail(error, "cannot probe over %d processes at once", MAX_PROBE_HOSTS);
	mark_threads(set, member);
	return true;
}

void probe_set_remove_host(struct probe_set *set, struct member *member)
{
	if (!g_hash_table_remove(set->hosts, member))
		return;
	bpf_map_delete_elem(bpf_map__fd(set->bpf->maps.hosts), &member->serial);
	pointers_for_each(struct shard, shard, set->shards)
		g_hash_table_remove(shard->links, member);
}

void probe_set_count(struct probe_set *set, bool is_counting)
{
	g_autoptr(GList) hosts = g_hash_table_get_keys(set->hosts);

	if (set->is_counting == is_counting)
		return;
	set->is_counting = is_counting;
	for (const GList *host = hosts; host; host = host->next)
		write_host(set, host->data, is_counting);
	/* This waits for the hits that are under way. */
	if (!is_counting)
		probe_set_drain(set);
	for (const GList *host = hosts; host; host = host->next)
		mark_threads(set, host->data);
}

uint64_t probe_set_hits(const struct probe_set *set)
{
	return set->bpf->bss->total_hits;
}

uint64_t probe_set_cost_ns(const struct probe_set *set)
{
	return set->bpf->bss->total_cost_ns;
}

void probe_set_drain(struct probe_set *set)
{
	uint64_t *losses = set->recording->window->profile->losses;
	struct tallying tallying = {&set->tallies, set->recording, set->image, set->probes,
				    set->options.contexts};

	losses[LOSS_CALL_MAP_FULL] += drain_run(&set->drain, tallies_add, &tallying);
	losses[LOSS_UNREADABLE_STACK] +=
		__atomic_exchange_n(&set->bpf->bss->unreadable_hits, 0, __ATOMIC_RELAXED);
}
