#include "collect/probes/prober.h"

#include "base/log.h"
#include "collect/probes/choice.h"
#include "collect/probes/live_code.h"
#include "collect/probes/results.h"
#include "collect/probes/safety.h"
#include "target/process.h"

#define MAX_SETS 256

#define NOTE_COPIED "the process runs a copy of this code, in which the kernel plants no probes"
#define NOTE_NO_MAIN_THREAD "the kernel plants no probes once a process's main thread has exited"
#define NOTE_NOT_PLANTED "the probes could not be planted in every process"

void prober_init(struct prober *prober, struct recording *recording, struct set_options options,
		 const struct prober_hooks *hooks, void *data)
{
	*prober = (struct prober){
		.recording = recording,
		.set_options = options,
		.hooks = hooks,
		.data = data,
		.sets = g_ptr_array_new_with_free_func((GDestroyNotify)probe_set_free),
		.sets_by_image =
			g_hash_table_new_full(NULL, NULL, (GDestroyNotify)image_unref, NULL),
	};
}

void prober_done(struct prober *prober)
{
	g_ptr_array_unref(prober->sets);
	g_hash_table_unref(prober->sets_by_image);
}

static bool add_set(struct prober *prober, struct image *image, GError **error)
{
	g_hash_table_insert(prober->sets_by_image, image_ref(image), NULL);
	if (prober->sets->len == MAX_SETS)
		return fail(error, "%s gets no probes, since %d files have them; narrow --module",
			    image->path, MAX_SETS);

	owned(probe_set) set = probe_set_new(prober->recording, image, prober->sets->len,
					     &prober->set_options, error);
	if (!set || !prober->hooks->see_set(prober->data, set, error))
		return false;
	probe_set_count(set, prober->is_counting);
	g_hash_table_insert(prober->sets_by_image, image_ref(image), set);
	g_ptr_array_add(prober->sets, g_steal_pointer(&set));
	return true;
}

/* Drops all of a set's counts, since with a process missing they would be too low. */
static void give_up(struct probe_set *set, const char *note)
{
	if (set->note)
		return;
	set->note = note;
	probe_set_remove_all(set);
}

static void give_up_and_warn(struct probe_set *set, const char *note)
{
	bool is_first = !set->note;

	give_up(set, note);
	if (is_first)
		log_warning("%s is not counted: %s", set->image->path, note);
}

/*
 * Processes mostly share one memory limit. Under a budget the probes are planted later, so the
 * copies of all hosts are still to come.
 */
static uint64_t bytes_to_copy(const struct probe_set *set)
{
	return set->copied_bytes * (set->options.breaker ? g_hash_table_size(set->hosts) + 1 : 1);
}

static bool add_host(struct prober *prober, struct probe_set *set, struct member *member,
		     GError **error)
{
	if (set->note || set->is_abandoned || g_hash_table_contains(set->hosts, member))
		return true;

	pid_t live_thread = process_live_thread(member->pid);
	if (live_thread && live_thread != member->pid) {
		give_up_and_warn(set, NOTE_NO_MAIN_THREAD);
		return true;
	}
	set->has_gap |= prober->is_counting && !member_is_held(member);
	if (check_probes_are_safe(member, bytes_to_copy(set), error)) {
		prober->hooks->see_host(prober->data, set);
		if (probe_set_add_host(set, member, error))
			return true;
	} else if (g_hash_table_size(set->hosts) > 0) {
		probe_set_abandon(set);
		return false;
	}
	give_up(set, NOTE_NOT_PLANTED);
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
	give_up_and_warn(set, NOTE_COPIED);
	return true;
}

static bool probe_member(struct prober *prober, struct member *member, GError **error)
{
	GArray *mappings = history_latest(member->history);

	if (!mappings || member->has_exited)
		return true;
	array_for_each(const struct mapping, mapping, mappings) {
		if (is_chosen_module(&prober->recording->options, mapping) &&
		    !probe_mapping(prober, member, mapping, error))
			return false;
	}
	return true;
}

void prober_add_host(struct prober *prober, struct member *member)
{
	g_autoptr(GError) error = NULL;

	if (!probe_member(prober, member, &error))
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
		if (!probe_member(prober, member, error))
			return false;
	}
	/* If we started the command, it may still be a script that will start the real program. */
	if (options->only && !options->modules && !options->is_supervised &&
	    !has_chosen_functions(prober))
		return fail(error,
			    "--only matches no function of the executable; an inlined function "
			    "or an ifunc has no entry, and a library needs --module");
	return true;
}

void prober_remove_host(struct prober *prober, struct member *member)
{
	pointers_for_each(struct probe_set, set, prober->sets)
		probe_set_remove_host(set, member);
}

bool prober_has_host(const struct prober *prober, const struct member *member)
{
	pointers_for_each(const struct probe_set, set, prober->sets) {
		if (g_hash_table_contains(set->hosts, member))
			return true;
	}
	return false;
}

/* A child inherits the breakpoints, and would pay for them whether they count or not. */
void prober_see_fork(struct prober *prober, struct member *parent, struct member *child,
		     bool shares_memory)
{
	bool is_about_to_exec = shares_memory && !member_is_held(child);

	pointers_for_each(struct probe_set, set, prober->sets) {
		g_autoptr(GError) error = NULL;

		if (!g_hash_table_contains(set->hosts, parent) ||
		    !member_mapping_of(parent, set->image))
			continue;
		if (is_about_to_exec)
			set->has_gap = true;
		else if (!add_host(prober, set, child, &error))
			log_warning("%s", error->message);
	}
}

static bool abandon_sets_of(struct prober *prober, const struct member *member)
{
	bool had_probes = false;

	pointers_for_each(struct probe_set, set, prober->sets) {
		if (g_hash_table_contains(set->hosts, member) && !set->is_abandoned) {
			probe_set_abandon(set);
			had_probes = true;
		}
	}
	return had_probes;
}

void prober_avoid_debuggers(struct prober *prober)
{
	pointers_for_each(const struct member, member, prober->recording->members) {
		pid_t debugger = prober_has_host(prober, member) ? member_debugger(member) : 0;

		if (debugger && abandon_sets_of(prober, member))
			log_warning("process %d has begun to debug or trace process %d, so its "
				    "probes are taken out; the counts so far are kept",
				    debugger, member->pid);
	}
}

void prober_count(struct prober *prober, bool is_counting)
{
	prober->is_counting = is_counting;
	pointers_for_each(struct probe_set, set, prober->sets)
		probe_set_count(set, is_counting);
}

void prober_stop(struct prober *prober)
{
	const struct recording_options *options = &prober->recording->options;

	prober_count(prober, false);
	pointers_for_each(struct probe_set, set, prober->sets)
		probe_set_remove_all(set);
	if (options->modules && prober->sets->len == 0)
		log_warning("no file got probes; --module takes a name as in /proc/PID/maps, or a "
			    "glob");
	else if (options->only && !has_chosen_functions(prober))
		log_warning(
			"--only matched no function; an inlined function or an ifunc has no entry");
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
}

static void add_results(struct prober *prober, void (*add)(struct probe_set *set))
{
	struct profile *profile = prober->recording->window->profile;

	pointers_for_each(struct probe_set, set, prober->sets)
		add(set);
	pointers_for_each(struct probe_set, set, prober->sets)
		plan_add_other_calls(set->plan, profile);
	/* The files that were chosen, and got no set. */
	profile->losses[LOSS_PROBE_GAP] +=
		g_hash_table_size(prober->sets_by_image) - prober->sets->len;
}

void prober_take(struct prober *prober)
{
	add_results(prober, probe_set_take);
}

void prober_peek(struct prober *prober)
{
	add_results(prober, probe_set_peek);
}

void prober_add_progress(const struct prober *prober, struct recording_progress *progress)
{
	pointers_for_each(const struct probe_set, set, prober->sets) {
		progress->probes += set->planted;
		progress->probe_hits += probe_set_hits(set) - set->reported_hits;
		progress->cost_ns += probe_set_cost_ns(set) - set->reported_cost_ns;
	}
}
