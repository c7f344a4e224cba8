#include "cli/follower.h"

#include "base/log.h"
#include "base/units.h"
#include "target/discovery.h"
#include "target/family.h"
#include "target/process.h"

#define SCAN_INTERVAL_MS 1000
#define SCANS_FOR_A_SUCCESSOR 4
#define SCANS_FOR_A_CONTAINER 30 /* Kubernetes waits 10 s and then 20 s to restart one. */
#define MOST_LISTINGS 3
#define MOST_PIDS_SHOWN 8

struct follower {
	const struct selection *selection;
	struct capture *capture;
	struct recording *recording;
	bool no_children;
	GArray *named;	      /* The pids of the selection that joined at the start. */
	unsigned descendants; /* How many joined with them. */

	struct discovery *discovery; /* NULL if only pids were given. */
	GHashTable *ours;
	GArray *newcomers; /* Of the current scan. */
	unsigned timer, empty_scans;
};

DEFINE_OWNED(follower, follower_free)

static bool add(const struct follower *follower, pid_t pid, GError **error)
{
	/* It may have joined meanwhile as the child of another. */
	return capture_follows(follower->capture, pid) ||
	       recording_add_process(follower->recording, pid, error);
}

/* A process that the user did not give by number is no reason to end the capture. */
static bool add_or_warn(const struct follower *follower, pid_t pid)
{
	g_autoptr(GError) error = NULL;

	if (add(follower, pid, &error))
		return true;
	if (process_live_thread(pid)) {
		log_warning("%s", error->message);
		recording_miss_process(follower->recording);
	}
	return false;
}

/* One of them can fork between the listing and its own joining, so they are listed again. */
static unsigned add_descendants(const struct follower *follower, GArray *ancestors)
{
	g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
	bool has_grown = !follower->no_children && ancestors->len > 0;
	unsigned added = 0;

	for (int listing = 0; has_grown && listing < MOST_LISTINGS; listing++) {
		g_autoptr(GArray) descendants = family_descendants(ancestors);
		unsigned before = added;

		array_for_each(const pid_t, pid, descendants)
			added += g_hash_table_add(tried, GINT_TO_POINTER(*pid)) &&
				 process_check(*pid, NULL) && add_or_warn(follower, *pid);
		has_grown = added > before;
	}
	return added;
}

static bool on_match(void *data, pid_t pid, unsigned pattern G_GNUC_UNUSED)
{
	const struct follower *follower = data;

	if (g_hash_table_contains(follower->ours, GINT_TO_POINTER(pid)) ||
	    capture_follows(follower->capture, pid))
		return true;
	if (!process_check(pid, NULL))
		return false;
	if (add_or_warn(follower, pid))
		g_array_append_val(follower->newcomers, pid);
	return true;
}

static gboolean on_scan(void *data)
{
	struct follower *follower = data;

	g_array_set_size(follower->newcomers, 0);
	discovery_scan_for(follower->discovery, follower->selection->patterns, on_match, follower);
	add_descendants(follower, follower->newcomers);
	follower->empty_scans =
		recording_processes(follower->recording) ? 0 : follower->empty_scans + 1;
	if (follower->selection->has_containers && follower->empty_scans == 1)
		log_info("every process has exited; waiting %d s for a container to take over",
			 SCANS_FOR_A_CONTAINER);
	return G_SOURCE_CONTINUE;
}

static bool add_named(struct follower *follower, GError **error)
{
	const struct selection *selection = follower->selection;

	for (unsigned i = 0; i < selection->pids->len; i++) {
		pid_t pid = g_array_index(selection->pids, pid_t, i);
		bool is_last_hope = i + 1 == selection->pids->len && follower->named->len == 0;
		bool is_needed = i < selection->given || is_last_hope;

		if (is_needed ? add(follower, pid, error) : add_or_warn(follower, pid))
			g_array_append_val(follower->named, pid);
		else if (is_needed)
			return false;
	}
	return true;
}

struct follower *follower_new(const struct selection *selection, struct capture *capture,
			      struct recording *recording, bool no_children, GError **error)
{
	owned(follower) follower = g_new(struct follower, 1);

	*follower = (struct follower){
		.selection = selection,
		.capture = capture,
		.recording = recording,
		.no_children = no_children,
		.named = array_new(pid_t),
		.ours = family_self_and_starters(),
		.newcomers = array_new(pid_t),
	};
	if (!add_named(follower, error))
		return NULL;
	follower->descendants = add_descendants(follower, follower->named);
	if (selection->patterns->len > 0) {
		follower->discovery = discovery_new();
		follower->timer = g_timeout_add(SCAN_INTERVAL_MS, on_scan, follower);
	}
	return g_steal_pointer(&follower);
}

void follower_free(struct follower *follower)
{
	g_clear_handle_id(&follower->timer, g_source_remove);
	g_clear_pointer(&follower->discovery, discovery_free);
	g_array_unref(follower->named);
	g_array_unref(follower->newcomers);
	g_hash_table_unref(follower->ours);
	g_free(follower);
}

void follower_announce(const struct follower *follower)
{
	unsigned named = follower->named->len, descendants = follower->descendants;
	g_autoptr(GString) text = g_string_new(named == 1 ? "process" : "processes");

	for (unsigned i = 0; i < MIN(named, MOST_PIDS_SHOWN); i++)
		g_string_append_printf(text, "%s %d", i ? "," : "",
				       g_array_index(follower->named, pid_t, i));
	if (named > MOST_PIDS_SHOWN)
		g_string_append_printf(text, " and %u more", named - MOST_PIDS_SHOWN);
	if (descendants)
		g_string_append_printf(text, " with %u descendant%s", descendants,
				       plural(descendants));
	log_info("capturing %s", text->str);
}

void follower_forget(struct follower *follower, pid_t pid)
{
	if (follower->discovery)
		discovery_forget(follower->discovery, pid);
}

bool follower_is_done(const struct follower *follower)
{
	unsigned patience =
		follower->selection->has_containers ? SCANS_FOR_A_CONTAINER : SCANS_FOR_A_SUCCESSOR;

	return recording_processes(follower->recording) == 0 &&
	       (!follower->discovery || follower->empty_scans >= patience);
}
