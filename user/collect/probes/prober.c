#include "collect/probes/prober.h"

#include "base/log.h"
#include "base/units.h"
#include "collect/member.h"
#include "collect/probes/choice.h"
#include "collect/probes/link.h"
#include "collect/probes/live_code.h"
#include "collect/probes/schedule.h"
#include "target/process.h"

#define MAX_SETS 256

/* Programs that rewrite or copy their own code do so as they start, and many end by then. */
#define YOUNGEST_HOST_NS (500 * NS_PER_MS)

#define NOTE_COPIED "the process runs a copy of this code, in which the kernel plants no probes"
#define NOTE_NO_MAIN_THREAD "the kernel plants no probes once a process's main thread has exited"
#define NOTE_NOT_PLANTED "the probes could not be planted in every process"

struct prober {
	struct recording *recording;
	GPtrArray *sets;
	GHashTable *sets_by_image; /* To NULL for an image that can have none. */
	GHashTable *settled;	   /* Members whose latest mappings have been gone through. */
	struct schedule *schedule; /* NULL in an exact capture. */
	bool is_counting;
};

struct prober *prober_new(struct recording *recording)
{
	struct prober *prober = g_new(struct prober, 1);

	*prober = (struct prober){
		.recording = recording,
		.sets = g_ptr_array_new_with_free_func((GDestroyNotify)probe_set_free),
		.sets_by_image =
			g_hash_table_new_full(NULL, NULL, (GDestroyNotify)image_unref, NULL),
		.settled = g_hash_table_new(NULL, NULL),
		.schedule = recording->capture->sampler ? schedule_new(recording) : NULL,
	};
	return prober;
}

void prober_free(struct prober *prober)
{
	g_clear_pointer(&prober->schedule, schedule_free);
	g_ptr_array_unref(prober->sets);
	g_hash_table_unref(prober->sets_by_image);
	g_hash_table_unref(prober->settled);
	g_free(prober);
}

static bool plant_everything(struct probe_set *set, GError **error)
{
	GArray *sites = array_new(uint32_t);

	for (uint32_t site = 0; site < set->states->len; site++)
		g_array_append_val(sites, site);
	return probe_set_plant(set, sites, error);
}

static void say_cost(const struct probe_set *set)
{
	uint32_t dearest = 0;

	for (uint32_t site = 0; site < set->states->len; site++)
		dearest = MAX(dearest, set->probes[site].cost_ns);
	if (dearest)
		log_info("%s probe%s on %s function%s of %s; a hit takes up to %.1f us, so a busy "
			 "program can run 100 times slower, unless --only leaves out hot code",
			 format_count(set->states->len).text, plural(set->states->len),
			 format_count(set->functions->len).text, plural(set->functions->len),
			 set->image->path, dearest / 1e3);
}

static bool add_set(struct prober *prober, struct image *image, GError **error)
{
	g_hash_table_insert(prober->sets_by_image, image_ref(image), NULL);
	if (prober->sets->len == MAX_SETS)
		return fail(error, "%s gets no probes, since %d files have them; narrow --module",
			    image->path, MAX_SETS);

	owned(probe_set) set = probe_set_new(prober->recording, image, prober->sets->len, error);
	if (!set || (!prober->schedule && !plant_everything(set, error)))
		return false;
	if (prober->schedule)
		schedule_add_set(prober->schedule, set);
	else
		say_cost(set);
	probe_set_count(set, prober->is_counting);
	g_hash_table_insert(prober->sets_by_image, image_ref(image), set);
	g_ptr_array_add(prober->sets, g_steal_pointer(&set));
	return true;
}

/* Without all of its hosts, a set would give numbers that are too low. */
static void give_up(struct prober *prober, struct probe_set *set, const char *note)
{
	if (set->note)
		return;
	set->note = note;
	if (prober->schedule)
		schedule_uproot(prober->schedule, set);
	else
		log_warning("%s is not counted: %s", set->image->path, note);
	probe_set_remove_all(set);
}

static bool add_host(struct prober *prober, struct probe_set *set, struct member *member,
		     GError **error)
{
	if (set->note || g_hash_table_contains(set->hosts, member))
		return true;

	pid_t live_thread = process_live_thread(member->pid);
	if (live_thread && live_thread != member->pid) {
		give_up(prober, set, NOTE_NO_MAIN_THREAD);
		return true;
	}
	set->has_gap |= prober->is_counting && !prober->recording->options.is_supervised;
	if (prober->schedule)
		schedule_make_room_for_host(prober->schedule, set);
	if (probe_set_add_host(set, member, error))
		return true;
	give_up(prober, set, NOTE_NOT_PLANTED);
	return false;
}

static bool probe_mapping(struct prober *prober, struct member *member,
			  const struct mapping *mapping, GError **error)
{
	if (!g_hash_table_contains(prober->sets_by_image, mapping->image) &&
	    !add_set(prober, mapping->image, error))
		return false;

	struct probe_set *set = g_hash_table_lookup(prober->sets_by_image, mapping->image);
	if (!set)
		return true;
	if (!mapping->is_copy)
		return add_host(prober, set, member, error);
	if (g_hash_table_contains(set->hosts, member)) {
		live_code_repair(member, mapping, plan_sites(set->plan));
		probe_set_remove_host(set, member);
	}
	give_up(prober, set, NOTE_COPIED);
	return true;
}

static bool settle(struct prober *prober, struct member *member, GError **error)
{
	GArray *mappings = history_latest(member->history);

	g_hash_table_add(prober->settled, member);
	if (!mappings || member->has_exited)
		return true;
	array_for_each(const struct mapping, mapping, mappings) {
		if (is_chosen_module(&prober->recording->options, mapping) &&
		    !probe_mapping(prober, member, mapping, error))
			return false;
	}
	return true;
}

static void settle_or_warn(struct prober *prober, struct member *member)
{
	g_autoptr(GError) error = NULL;

	if (!settle(prober, member, &error))
		log_warning("%s", error->message);
}

static bool has_chosen_functions(const struct prober *prober)
{
	pointers_for_each(const struct probe_set, set, prober->sets) {
		if (set->chosen_count > 0)
			return true;
	}
	return false;
}

bool prober_start(struct prober *prober, GError **error)
{
	const struct recording_options *options = &prober->recording->options;

	pointers_for_each(struct member, member, prober->recording->members) {
		if ((!prober->schedule || options->only) && !settle(prober, member, error))
			return false;
	}
	/* Under supervision, this may yet be a script that starts the real program. */
	if (options->only && !options->modules && !options->is_supervised &&
	    !has_chosen_functions(prober))
		return fail(error,
			    "--only matches no function of the executable; an inlined function "
			    "or an ifunc has no entry, and a library needs --module");
	return true;
}

void prober_tick(struct prober *prober)
{
	const struct recording_options *options = &prober->recording->options;

	if (!prober->is_counting)
		return;
	pointers_for_each(struct member, member, prober->recording->members) {
		/* Without samples, nothing else tells of a new library. */
		if (!prober->schedule && options->modules && !options->is_supervised)
			member_scan(member);
		if (!g_hash_table_contains(prober->settled, member) &&
		    clock_ns(CLOCK_MONOTONIC) - member->program_started_ns >= YOUNGEST_HOST_NS)
			settle_or_warn(prober, member);
	}
	if (prober->schedule)
		schedule_tick(prober->schedule);
}

static void set_counting(struct prober *prober, bool is_counting)
{
	prober->is_counting = is_counting;
	pointers_for_each(struct probe_set, set, prober->sets)
		probe_set_count(set, is_counting);
}

void prober_pause(struct prober *prober)
{
	if (!prober->schedule)
		set_counting(prober, false);
}

void prober_resume(struct prober *prober)
{
	set_counting(prober, true);
}

void prober_withdraw(struct prober *prober)
{
	if (!prober->schedule)
		return;
	pointers_for_each(struct probe_set, set, prober->sets)
		schedule_uproot(prober->schedule, set);
	probe_links_wait();
}

void prober_stop(struct prober *prober)
{
	const struct recording_options *options = &prober->recording->options;

	set_counting(prober, false);
	pointers_for_each(struct probe_set, set, prober->sets) {
		if (prober->schedule)
			schedule_uproot(prober->schedule, set);
		probe_set_remove_all(set);
	}
	if (options->modules && prober->sets->len == 0)
		log_warning("no file got probes; --module takes a name as in /proc/PID/maps, or a "
			    "glob");
	else if (options->only && !has_chosen_functions(prober))
		log_warning(
			"--only matched no function; an inlined function or an ifunc has no entry");
}

static bool is_host(const struct prober *prober, const struct member *member)
{
	pointers_for_each(const struct probe_set, set, prober->sets) {
		if (g_hash_table_contains(set->hosts, member))
			return true;
	}
	return false;
}

void prober_see_mappings(struct prober *prober, struct member *member)
{
	g_hash_table_remove(prober->settled, member);
	if (prober->is_counting && (!prober->schedule || is_host(prober, member)))
		settle_or_warn(prober, member);
}

static bool has_mapped(const struct member *member, const struct image *image)
{
	GArray *mappings = history_latest(member->history);

	for (unsigned i = 0; mappings && i < mappings->len; i++) {
		if (g_array_index(mappings, struct mapping, i).image == image)
			return true;
	}
	return false;
}

/* A child inherits the breakpoints, and would pay for them whether they count or not. */
void prober_see_fork(struct prober *prober, struct member *parent, struct member *child,
		     bool shares_memory)
{
	bool is_about_to_exec = shares_memory && !prober->recording->options.is_supervised;

	pointers_for_each(struct probe_set, set, prober->sets) {
		g_autoptr(GError) error = NULL;

		if (!g_hash_table_contains(set->hosts, parent) || !has_mapped(parent, set->image))
			continue;
		if (is_about_to_exec)
			set->has_gap = true;
		else if (!add_host(prober, set, child, &error))
			log_warning("%s", error->message);
	}
}

void prober_see_main_thread_exit(struct prober *prober, struct member *member)
{
	pointers_for_each(struct probe_set, set, prober->sets) {
		if (!g_hash_table_contains(set->hosts, member))
			continue;
		/* Probes that are in place go on counting, unless another capture takes them out.
		 */
		set->has_gap = true;
		if (prober->schedule)
			schedule_abandon(prober->schedule, set);
	}
}

void prober_see_exit(struct prober *prober, struct member *member)
{
	g_hash_table_remove(prober->settled, member);
	pointers_for_each(struct probe_set, set, prober->sets)
		probe_set_remove_host(set, member);
}

void prober_see_hits(struct prober *prober, uint32_t set, uint32_t site)
{
	if (prober->is_counting && set < prober->sets->len)
		schedule_see_hits(prober->schedule, prober->sets->pdata[set], site);
}

void prober_see_branch(struct prober *prober, const struct image *target,
		       const struct sampled_branch *branch)
{
	struct probe_set *set = g_hash_table_lookup(prober->sets_by_image, target);

	if (set)
		schedule_see_branch(prober->schedule, set, branch);
}

bool prober_counts(const struct prober *prober, const struct image *image,
		   const struct function *function)
{
	const struct probe_set *set = g_hash_table_lookup(prober->sets_by_image, image);

	if (!set || set->note || !function)
		return set && !set->note;

	uint32_t site = plan_entry_site(set->plan, function);
	return site != NO_SITE && !probe_set_state(set, site)->was_refused;
}

double prober_share(const struct prober *prober)
{
	return prober->schedule ? schedule_share(prober->schedule) : 0;
}

bool prober_is_filling(const struct prober *prober)
{
	pointers_for_each(const struct probe_set, set, prober->sets) {
		if (drain_is_filling(&set->drain))
			return true;
	}
	return false;
}

void prober_drain(struct prober *prober)
{
	pointers_for_each(struct probe_set, set, prober->sets)
		probe_set_drain(set);
	if (prober->schedule)
		schedule_see_drain(prober->schedule);
}

void prober_take(struct prober *prober)
{
	struct profile *profile = prober->recording->window->profile;

	pointers_for_each(struct probe_set, set, prober->sets)
		probe_set_take(set);
	pointers_for_each(struct probe_set, set, prober->sets)
		plan_add_other_calls(set->plan, profile);
	if (prober->schedule)
		schedule_take(prober->schedule, profile);
}

void prober_add_progress(const struct prober *prober, struct recording_progress *progress)
{
	pointers_for_each(const struct probe_set, set, prober->sets) {
		progress->probes += set->planted;
		progress->probe_hits += probe_set_hits(set) - set->reported_hits;
		progress->cost_ns += probe_set_cost_ns(set) - set->reported_cost_ns;
	}
}
