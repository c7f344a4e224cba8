#include "target/containers/workload.h"

/* How the API server completes a generateName, which it first cuts to fit. */
#define RANDOM_CHARACTERS "bcdfghjklmnpqrstvwxz2456789"
#define RANDOM_LENGTH 5
#define LONGEST_GENERATED_NAME 63

/* A CronJob adds the minutes since 1970 to the names of its Jobs. */
#define DIGITS_OF_A_SCHEDULE 8

/* Three parts and their escaped slashes fit into a file's name. */
#define LONGEST_PART 80
#define HASH_DIGITS 8
#define PART_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_."

static void cut_number(char *name, size_t least_digits)
{
	char *dash = strrchr(name, '-');
	size_t digits = dash ? strspn(dash + 1, G_CSET_DIGITS) : 0;

	if (digits >= least_digits && !dash[1 + digits])
		*dash = '\0';
}

/* Cuts off `suffix`, or in a name that was cut to fit, as much of its start as is left. */
static bool cut_suffix(char *name, const char *suffix, bool may_be_partial)
{
	size_t length = strlen(name), whole = strlen(suffix);

	for (size_t left = whole; left > 0 && (may_be_partial || left == whole); left--) {
		if (left < length && strncmp(name + length - left, suffix, left) == 0) {
			name[length - left] = '\0';
			return true;
		}
	}
	return false;
}

char *workload_owner_of_pod(const char *pod, GHashTable *labels)
{
	const char *job = g_hash_table_lookup(labels, "batch.kubernetes.io/job-name")
				  ?: g_hash_table_lookup(labels, "job-name");
	const char *hash = g_hash_table_lookup(labels, "pod-template-hash")
				   ?: g_hash_table_lookup(labels, "rollouts-pod-template-hash");
	size_t length = strlen(pod);

	if (job || g_hash_table_contains(labels, "statefulset.kubernetes.io/pod-name")) {
		char *owner = g_strdup(job ?: pod);

		cut_number(owner, job ? DIGITS_OF_A_SCHEDULE : 1);
		return owner;
	}
	if (length <= RANDOM_LENGTH ||
	    strspn(pod + length - RANDOM_LENGTH, RANDOM_CHARACTERS) < RANDOM_LENGTH)
		return g_strdup(pod);

	g_autofree char *owner = g_strndup(pod, length - RANDOM_LENGTH);
	g_autofree char *suffix = g_strconcat("-", hash, "-", NULL);
	bool was_cut = length == LONGEST_GENERATED_NAME;

	return cut_suffix(owner, suffix, was_cut) || cut_suffix(owner, "-", false) || was_cut
		       ? g_steal_pointer(&owner)
		       : g_strdup(pod);
}

/* A part that has to change gets a hash, so that two never become one. */
static void append_part(GString *name, const char *part)
{
	if (g_ascii_isalnum(*part) && !part[strspn(part, PART_CHARACTERS)] &&
	    strlen(part) <= LONGEST_PART) {
		g_string_append(name, part);
		return;
	}

	g_autofree char *plain = g_strcanon(g_strdup(part), PART_CHARACTERS, '_');
	g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, part, -1);
	if (*plain == '.')
		*plain = '_';
	g_string_append_printf(name, "%.*s_%.*s", LONGEST_PART - HASH_DIGITS - 1, plain,
			       HASH_DIGITS, hash);
}

char *workload_name(const char *const *parts)
{
	GString *name = g_string_new(NULL);

	for (; *parts; parts++) {
		append_part(name, *parts);
		if (parts[1])
			g_string_append_c(name, '/');
	}
	return g_string_free(name, FALSE);
}
