#include "cli/selection.h"

#include "base/host.h"
#include "cli/container_choices.h"
#include "service/config.h"
#include "target/containers/catalog.h"
#include "target/family.h"
#include "target/launcher.h"
#include "target/process.h"

static struct process_pattern pattern_of_unit(const char *name)
{
	return (struct process_pattern){.unit = unit_full_name(name)};
}

static struct process_pattern pattern_of_name(const char *glob)
{
	return strchr(glob, '/')
		       ? (struct process_pattern){.executable = g_canonicalize_filename(glob, NULL)}
		       : (struct process_pattern){.name = g_strdup(glob)};
}

struct flag {
	const char *name;
	GStrv values;
	struct process_pattern (*to_pattern)(const char *value);
	const char *cure;
};

static struct selection *selection_new(void)
{
	struct selection *selection = g_new(struct selection, 1);

	*selection = (struct selection){.pids = array_new(pid_t), .patterns = patterns_new()};
	return selection;
}

struct selection *selection_of_process(pid_t pid)
{
	struct selection *selection = selection_new();

	g_array_append_val(selection->pids, pid);
	selection->given = 1;
	return selection;
}

void selection_free(struct selection *selection)
{
	g_array_unref(selection->pids);
	g_array_unref(selection->patterns);
	g_free(selection);
}

static void add(struct selection *selection, GHashTable *added, pid_t pid)
{
	if (g_hash_table_add(added, GINT_TO_POINTER(pid)))
		g_array_append_val(selection->pids, pid);
}

static bool add_given(struct selection *selection, GHashTable *added, char *text, GError **error)
{
	guint64 pid;

	if (!g_ascii_string_to_unsigned(g_strstrip(text), 10, 1, G_MAXINT, &pid, NULL))
		return fail_usage(error, "'%s' is not a pid; to go by name, use --name", text);
	add(selection, added, pid);
	selection->given = selection->pids->len;
	return true;
}

/*
 * Takes over the pattern. `words` is the flag as it was typed, and `cure` the advice to show if
 * nothing matches.
 */
static bool add_matches(struct selection *selection, GHashTable *added,
			struct process_pattern pattern, const char *words, const char *cure,
			GError **error)
{
	g_autoptr(GArray) all = process_list();
	g_autoptr(GHashTable) ours = family_self_and_starters();
	g_autoptr(GError) refusal = NULL;
	bool has_match = false;

	array_for_each(const pid_t, pid, all) {
		if (!g_hash_table_contains(ours, GINT_TO_POINTER(*pid)) &&
		    pattern_matches(&pattern, *pid) &&
		    process_check(*pid, refusal ? NULL : &refusal)) {
			add(selection, added, *pid);
			has_match = true;
		}
	}
	g_array_append_val(selection->patterns, pattern);
	if (!has_match && refusal)
		return fail(error, "%s: %s", words, refusal->message);
	return has_match || fail(error, "no process matches %s; %s", words, cure);
}

static bool add_flag(struct selection *selection, GHashTable *added, const struct flag *flag,
		     char *value, GError **error)
{
	/*
	 * An empty value is refused, so that an unset variable in a script does not choose the root
	 * cgroup.
	 */
	if (!*g_strstrip(value))
		return fail_usage(error, "%s is empty; give it a value", flag->name);

	g_autofree char *words = g_strconcat(flag->name, " ", value, NULL);
	return add_matches(selection, added, flag->to_pattern(value), words, flag->cure, error);
}

static bool add_containers(struct selection *selection, GHashTable *added,
			   const struct session_options *options, GError **error)
{
	g_autoptr(GArray) choices = container_choices(options, error);

	if (!choices || (choices->len > 0 && !catalog_open(error)))
		return false;
	selection->has_containers = choices->len > 0;
	array_for_each(const struct container_filter, choice, choices) {
		g_autofree char *words = container_choice_words(choice);

		if (!add_matches(selection, added,
				 (struct process_pattern){.containers = filter_copy(choice)}, words,
				 container_choice_cure(choice), error))
			return false;
	}
	return true;
}

struct selection *selection_find(const struct session_options *options, GError **error)
{
	const struct flag flags[] = {
		{"--unit", options->units, pattern_of_unit,
		 "see that it runs with 'systemctl status', and use --cgroup for a slice or a "
		 "user's unit"},
		{"--cgroup", options->cgroups, pattern_of_cgroup,
		 "give a path as in /proc/PID/cgroup, or a folder under /sys/fs/cgroup"},
		{"--name", options->names, pattern_of_name,
		 "give a whole name as in 'ps -e', or a glob such as 'redis*'"},
	};
	owned(selection) selection = selection_new();
	g_autoptr(GHashTable) added = g_hash_table_new(NULL, NULL);

	host_share_cgroup_view();
	for (char **operand = options->operands; *operand; operand++) {
		if (!add_given(selection, added, *operand, error))
			return NULL;
	}
	array_for_each(const pid_t, pid, selection->pids) {
		if (!process_check(*pid, error))
			return NULL;
	}
	for (const struct flag *flag = flags; flag < flags + G_N_ELEMENTS(flags); flag++) {
		for (char **value = flag->values; value && *value; value++) {
			if (!add_flag(selection, added, flag, *value, error))
				return NULL;
		}
	}
	if (!add_containers(selection, added, options, error))
		return NULL;
	if (selection->pids->len > 0)
		return g_steal_pointer(&selection);
	fail_usage(error,
		   "too few arguments; give a pid, --unit, --cgroup, --name, --container or --pod");
	return NULL;
}

pid_t selection_leader(const struct selection *selection)
{
	array_for_each(const pid_t, pid, selection->pids) {
		g_autofree char *executable = process_executable(*pid);

		if (selection->given || !is_launcher(executable))
			return *pid;
	}
	return g_array_index(selection->pids, pid_t, 0);
}
