#include "cli/container_choices.h"

#include "base/host.h"

#define MOST_CHOICES 1024

/*
 * An empty value is refused, so that an unset variable in a script does not match every container.
 */
static bool strip_values(const char *flag, GStrv values, GError **error)
{
	for (char **value = values; value && *value; value++) {
		if (!*g_strstrip(*value))
			return fail_usage(error, "%s is empty; give it a value", flag);
	}
	return true;
}

/* A flag that is not given counts as one value, NULL. */
static size_t count_values(GStrv values)
{
	return values ? g_strv_length(values) : 1;
}

/*
 * `number` stands for one combination of the flags' values, with a digit for each flag. This takes
 * off the lowest digit, and returns the value that it chooses.
 */
static char *take_value(GStrv values, size_t *number)
{
	size_t count = count_values(values), digit = *number % count;

	*number /= count;
	return values ? g_strdup(values[digit]) : NULL;
}

GArray *container_choices(const struct session_options *options, GError **error)
{
	if (!strip_values("--container", options->containers, error) ||
	    !strip_values("--pod", options->pods, error) ||
	    !strip_values("--namespace", options->namespaces, error) ||
	    !strip_values("--label", options->labels, error))
		return NULL;

	g_autofree char *labels = options->labels ? g_strjoinv(",", options->labels) : NULL;
	size_t count = count_values(options->containers) * count_values(options->pods) *
		       count_values(options->namespaces);
	if (labels && !filter_check_labels(labels, error))
		return NULL;
	if (count > MOST_CHOICES) {
		fail_usage(error, "the flags name more than %d containers; use a glob",
			   MOST_CHOICES);
		return NULL;
	}

	GArray *choices = array_new(struct container_filter);
	g_array_set_clear_func(choices, (GDestroyNotify)filter_clear);
	for (size_t i = 0; i < count; i++) {
		struct container_filter choice = {.labels = g_strdup(labels)};
		size_t number = i;

		choice.container = take_value(options->containers, &number);
		choice.pod = take_value(options->pods, &number);
		choice.namespace = take_value(options->namespaces, &number);
		if (filter_is_set(&choice))
			g_array_append_val(choices, choice);
	}
	return choices;
}

static void append_flag(GString *words, const char *flag, const char *value)
{
	if (value)
		g_string_append_printf(words, "%s%s %s", words->len ? " " : "", flag, value);
}

char *container_choice_words(const struct container_filter *choice)
{
	GString *words = g_string_new(NULL);

	append_flag(words, "--namespace", choice->namespace);
	append_flag(words, "--pod", choice->pod);
	append_flag(words, "--label", choice->labels);
	append_flag(words, "--container", choice->container);
	return g_string_free(words, FALSE);
}

const char *container_choice_cure(const struct container_filter *choice)
{
	if (bpfprof_is_in_container() && !host_shares_namespace("pid"))
		return "give bpfprof's own container the host's pids, with --pid=host or hostPID";
	return choice->pod || choice->namespace
		       ? "see with 'kubectl get pods -A -o wide' that such a pod runs on this node"
		       : "see with 'docker ps', 'crictl ps' or 'ctr tasks ls' what runs on this "
			 "machine";
}
