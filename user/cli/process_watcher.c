#include "cli/process_watcher.h"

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

struct process_watcher {
	const struct selection *selection;
	struct capture *capture;
	struct recording *recording;
	bool no_children;
	GArray *named;	      /* The pids of the selection that joined at the start. */
	unsigned descendants; /* How many joined with them. */

	struct discovery *discovery; /* NULL if only pids were given. */
	GHashTable *ours;
	GArray *new_pids; /* The processes that the current scan has added. */
	unsigned timer, empty_scans;
};

DEFINE_OWNED(process_watcher, process_watcher_free)

static bool add(const struct process_watcher *watcher, pid_t pid, GError **error)
{
	/* The capture may have added it already, as the child of another process. */
	return capture_follows(watcher->capture, pid) ||
	       recording_add_process(watcher->recording, pid, error);
}

/* Failing to add a process that the user did not name by its pid is only a warning. */
static bool add_or_warn(const struct process_watcher *watcher, pid_t pid)
{
	g_autoptr(GError) error = NULL;

	if (add(watcher, pid, &error))
		return true;
	if (process_live_thread(pid)) {
		log_warning("%s", error->message);
		recording_miss_process(watcher->recording);
	}
	return false;
}

/*
 * A descendant can fork after the listing but before it is added, so the listing is repeated until
 * it finds no more.
 */
static unsigned add_descendants(const struct process_watcher *watcher, GArray *ancestors)
{
	g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
	bool has_grown = !watcher->no_children && ancestors->len > 0;
	unsigned added = 0;

	for (int listing = 0; has_grown && listing < MOST_LISTINGS; listing++) {
		g_autoptr(GArray) descendants = family_descendants(ancestors);
		unsigned before = added;

		array_for_each(const pid_t, pid, descendants)
			added += g_hash_table_add(tried, GINT_TO_POINTER(*pid)) &&
				 process_check(*pid, NULL) && add_or_warn(watcher, *pid);
		has_grown = added > before;
	}
	return added;
}

static bool on_match(void *data, pid_t pid, unsigned pattern G_GNUC_UNUSED)
{
	const struct process_watcher *watcher = data;

	if (g_hash_table_contains(watcher->ours, GINT_TO_POINTER(pid)) ||
	    capture_follows(watcher->capture, pid))
		return true;
	if (!process_check(pid, NULL))
		return false;
	if (add_or_warn(watcher, pid))
		g_array_append_val(watcher->new_pids, pid);
	return true;
}

static gboolean on_scan(void *data)
{
	struct process_watcher *watcher = data;

	g_array_set_size(watcher->new_pids, 0);
	discovery_scan_for(watcher->discovery, watcher->selection->patterns, on_match, watcher);
	add_descendants(watcher, watcher->new_pids);
	watcher->empty_scans =
		recording_processes(watcher->recording) ? 0 : watcher->empty_scans + 1;
	if (watcher->selection->has_containers && watcher->empty_scans == 1)
		log_info("every process has exited; waiting %d s for a container to take over",
			 SCANS_FOR_A_CONTAINER);
	return G_SOURCE_CONTINUE;
}

static bool add_named(struct process_watcher *watcher, GError **error)
{
	const struct selection *selection = watcher->selection;

	for (unsigned i = 0; i < selection->pids->len; i++) {
		pid_t pid = g_array_index(selection->pids, pid_t, i);
		bool is_last_match = i + 1 == selection->pids->len && watcher->named->len == 0;
		bool is_needed = i < selection->given || is_last_match;

		if (is_needed ? add(watcher, pid, error) : add_or_warn(watcher, pid))
			g_array_append_val(watcher->named, pid);
		else if (is_needed)
			return false;
	}
	return true;
}

struct process_watcher *process_watcher_new(const struct selection *selection,
					    struct capture *capture, struct recording *recording,
					    bool no_children, GError **error)
{
	owned(process_watcher) watcher = g_new(struct process_watcher, 1);

	*watcher = (struct process_watcher){
		.selection = selection,
		.capture = capture,
		.recording = recording,
		.no_children = no_children,
		.named = array_new(pid_t),
		.ours = family_self_and_starters(),
		.new_pids = array_new(pid_t),
	};
	if (!add_named(watcher, error))
		return NULL;
	watcher->descendants = add_descendants(watcher, watcher->named);
	if (selection->patterns->len > 0) {
		watcher->discovery = discovery_new();
		watcher->timer = g_timeout_add(SCAN_INTERVAL_MS, on_scan, watcher);
	}
	return g_steal_pointer(&watcher);
}

void process_watcher_free(struct process_watcher *watcher)
{
	g_clear_handle_id(&watcher->timer, g_source_remove);
	g_clear_pointer(&watcher->discovery, discovery_free);
	g_array_unref(watcher->named);
	g_array_unref(watcher->new_pids);
	g_hash_table_unref(watcher->ours);
	g_free(watcher);
}

void process_watcher_announce(const struct process_watcher *watcher)
{
	unsigned named = watcher->named->len, descendants = watcher->descendants;
	g_autoptr(GString) text = g_string_new(named == 1 ? "process" : "processes");

	for (unsigned i = 0; i < MIN(named, MOST_PIDS_SHOWN); i++)
		g_string_append_printf(text, "%s %d", i ? "," : "",
				       g_array_index(watcher->named, pid_t, i));
	if (named > MOST_PIDS_SHOWN)
		g_string_append_printf(text, " and %u more", named - MOST_PIDS_SHOWN);
	if (descendants)
		g_string_append_printf(text, " with %u descendant%s", descendants,
				       plural(descendants));
	log_info("capturing %s", text->str);
}

void process_watcher_forget(struct process_watcher *watcher, pid_t pid)
{
	if (watcher->discovery)
		discovery_forget(watcher->discovery, pid);
}

bool process_watcher_is_done(const struct process_watcher *watcher)
{
	unsigned scans_to_wait =
		watcher->selection->has_containers ? SCANS_FOR_A_CONTAINER : SCANS_FOR_A_SUCCESSOR;

	return recording_processes(watcher->recording) == 0 &&
	       (!watcher->discovery || watcher->empty_scans >= scans_to_wait);
}
