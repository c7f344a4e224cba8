#include "target/containers/filter.h"

#include <fnmatch.h>

/* `docker ps` shows this many digits. Anything shorter could be a name, such as "db". */
#define SHORTEST_ID 12

#define KEY_PATTERN "([\\w./-]+)"
#define REQUIREMENT_PATTERN                                                                        \
	"\\s*(?:!\\s*" KEY_PATTERN "|" KEY_PATTERN                                                 \
	"(?:\\s*(==?|!=)\\s*([^\\s,=!()]*)|\\s+(in|notin)\\s*\\(([^()]*)\\))?)"                    \
	"\\s*(?:,(?!\\s*$)|$)"

/* The groups of that pattern. */
enum {
	ABSENT_KEY = 1,
	KEY,
	COMPARISON,
	VALUE,
	MEMBERSHIP,
	VALUES,
	GROUP_COUNT
};

static bool is_among(const char *value, const char *list)
{
	g_auto(GStrv) choices = g_strsplit(list, ",", 0);

	for (char **choice = choices; value && *choice; choice++) {
		if (strcmp(g_strstrip(*choice), value) == 0)
			return true;
	}
	return false;
}

static bool meets(const GMatchInfo *requirement, GHashTable *labels)
{
	g_auto(GStrv) found = g_match_info_fetch_all(requirement);
	const char *groups[GROUP_COUNT];

	for (unsigned i = 0, count = g_strv_length(found); i < GROUP_COUNT; i++)
		groups[i] = i < count ? found[i] : "";
	if (*groups[ABSENT_KEY])
		return !g_hash_table_contains(labels, groups[ABSENT_KEY]);

	const char *value = g_hash_table_lookup(labels, groups[KEY]);
	if (*groups[COMPARISON])
		return (g_strcmp0(value, groups[VALUE]) == 0) == (*groups[COMPARISON] == '=');
	if (*groups[MEMBERSHIP])
		return is_among(value, groups[VALUES]) == (strcmp(groups[MEMBERSHIP], "in") == 0);
	return value;
}

/* Whether the selector matches the labels. If `labels` is NULL, whether it is well formed. */
static bool selects(const char *selector, GHashTable *labels)
{
	static GRegex *pattern;
	int length = strlen(selector), position = 0;

	if (!pattern)
		pattern = g_regex_new(REQUIREMENT_PATTERN, G_REGEX_RAW | G_REGEX_ANCHORED, 0, NULL);
	do {
		g_autoptr(GMatchInfo) match = NULL;

		if (!g_regex_match_full(pattern, selector, length, position, 0, &match, NULL) ||
		    (labels && !meets(match, labels)))
			return false;
		g_match_info_fetch_pos(match, 0, NULL, &position);
	} while (position < length);
	return true;
}

bool filter_check_labels(const char *selector, GError **error)
{
	return selects(selector, NULL) ||
	       fail_usage(error,
			  "'%s' is not a selector of labels; write it like app=web,tier!=canary",
			  selector);
}

static bool fits(const char *glob, const char *name)
{
	return name && fnmatch(glob, name, 0) == 0;
}

static bool container_fits(const char *glob, const struct container *container)
{
	/* kubectl shows an id as RUNTIME://ID. */
	const char *scheme_end = strstr(glob, "://");
	const char *id = scheme_end ? scheme_end + strlen("://") : glob;

	return fits(glob, container->name) || fits(glob, container->service) ||
	       fits(glob, container->workload) ||
	       (strlen(id) >= SHORTEST_ID &&
		g_ascii_strncasecmp(container->id, id, strlen(id)) == 0);
}

static bool pod_fits(const char *glob, const struct container *container)
{
	const char *slash = strchr(glob, '/'), *name = slash ? slash + 1 : glob;
	g_autofree char *namespace = slash ? g_strndup(glob, slash - glob) : g_strdup("*");

	return fits(namespace, container->namespace) &&
	       (fits(name, container->pod) || fits(name, container->owner));
}

bool filter_matches(const struct container_filter *filter, const struct container *container)
{
	return (!filter->container || container_fits(filter->container, container)) &&
	       (!filter->pod || pod_fits(filter->pod, container)) &&
	       (!filter->namespace || fits(filter->namespace, container->namespace)) &&
	       (!filter->labels || selects(filter->labels, container->labels));
}

bool filter_is_set(const struct container_filter *filter)
{
	return filter->container || filter->pod || filter->namespace || filter->labels;
}

bool filter_equal(const struct container_filter *a, const struct container_filter *b)
{
	return !g_strcmp0(a->container, b->container) && !g_strcmp0(a->pod, b->pod) &&
	       !g_strcmp0(a->namespace, b->namespace) && !g_strcmp0(a->labels, b->labels);
}

struct container_filter filter_copy(const struct container_filter *filter)
{
	return (struct container_filter){g_strdup(filter->container), g_strdup(filter->pod),
					 g_strdup(filter->namespace), g_strdup(filter->labels)};
}

void filter_clear(struct container_filter *filter)
{
	g_free(filter->container);
	g_free(filter->pod);
	g_free(filter->namespace);
	g_free(filter->labels);
}
