#include "service/config.h"

#include <stddef.h>
#include <string.h>

#include "base/ini_file.h"
#include "base/units.h"
#include "collect/capture.h"
#include "service/loopback.h"

#define NS_PER_HOUR (3600 * NS_PER_SECOND)
#define NS_PER_DAY (24 * NS_PER_HOUR)
#define CGROUP_MOUNT "/sys/fs/cgroup"
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_."
#define LONGEST_TARGET_NAME 40
#define LONGEST_UNIT_NAME 200

static bool is_made_of(const char *text, const char *characters)
{
	return text[strspn(text, characters)] == '\0';
}

char *unit_full_name(const char *name)
{
	bool is_complete = g_str_has_suffix(name, ".service") || g_str_has_suffix(name, ".scope") ||
			   g_str_has_suffix(name, "*");

	return g_strconcat(name, is_complete ? "" : ".service", NULL);
}

static bool set_text(const char *value, void *field, GError **error G_GNUC_UNUSED)
{
	*(char **)field = g_strdup(value);
	return true;
}

static bool set_path(const char *value, void *field, GError **error)
{
	if (*value != '/')
		return fail(error, "'%s' is not a full path; start it with /", value);
	*(char **)field = g_canonicalize_filename(value, NULL);
	return true;
}

static bool set_cgroup(const char *value, void *field, GError **error)
{
	bool is_mounted_path = g_str_has_prefix(value, CGROUP_MOUNT "/");

	return set_path(value + (is_mounted_path ? strlen(CGROUP_MOUNT) : 0), field, error);
}

static bool set_unit(const char *value, void *field, GError **error)
{
	if (!is_made_of(value, NAME_CHARACTERS ":@\\*?[]") || strlen(value) > LONGEST_UNIT_NAME ||
	    *value == '.')
		return fail(error, "'%s' is not the name of one unit; write it like nginx.service",
			    value);
	if (g_str_has_suffix(value, ".slice"))
		return fail(error,
			    "a slice is chosen by 'cgroup'; 'systemctl show -P ControlGroup %s' "
			    "gives the path",
			    value);
	if (g_regex_match_simple("\\.(socket|timer|path|target)$", value, 0, 0))
		return fail(error, "%s runs no program itself; name the service that it starts",
			    value);
	*(char **)field = unit_full_name(value);
	return true;
}

static bool set_labels(const char *value, void *field, GError **error)
{
	g_autoptr(GError) cause = NULL;

	return filter_check_labels(value, &cause) ? set_text(value, field, error)
						  : fail(error, "%s", cause->message);
}

static bool set_flag(const char *value, void *field, GError **error)
{
	g_autofree char *word = g_ascii_strdown(value, -1);

	*(bool *)field = g_strv_contains((const char *[]){"yes", "true", "on", "1", NULL}, word);
	return *(bool *)field ||
	       g_strv_contains((const char *[]){"no", "false", "off", "0", NULL}, word) ||
	       fail(error, "'%s' is neither yes nor no", value);
}

static bool set_duration(const char *value, void *field, GError **error)
{
	return parse_duration(value, field, error);
}

static bool set_window(const char *value, void *field, GError **error)
{
	uint64_t *ns = field;

	return parse_duration(value, ns, error) &&
	       ((*ns >= NS_PER_SECOND && *ns <= NS_PER_DAY) ||
		fail(error, "a window lasts from 1s to 1d, not %s", value));
}

static bool set_overhead(const char *value, void *field, GError **error)
{
	double *share = field;

	return parse_percent(value, share, error) &&
	       ((*share >= LOWEST_OVERHEAD && *share <= HIGHEST_OVERHEAD) ||
		fail(error, "the overhead is from %g%% to %g%%, not %s", 100 * LOWEST_OVERHEAD,
		     100 * HIGHEST_OVERHEAD, value));
}

static bool set_size(const char *value, void *field, GError **error)
{
	return parse_size(value, field, error);
}

static bool set_address(const char *value, void *field, GError **error)
{
	return loopback_parse(value, &(union loopback_address){0}, error) &&
	       set_text(value, field, error);
}

static bool set_bucket(const char *value, void *field, GError **error)
{
	return s3_split_url(value, NULL, NULL, error) && set_text(value, field, error);
}

static bool set_endpoint(const char *value, void *field, GError **error)
{
	return s3_check_endpoint(value, error) && set_text(value, field, error);
}

static bool set_region(const char *value, void *field, GError **error)
{
	return s3_check_region(value, error) && set_text(value, field, error);
}

/* The message does not show the value, in case the user has pasted the secret key itself. */
static bool set_credentials(const char *value, void *field, GError **error)
{
	return set_path(value, field, NULL) ||
	       fail(error, "credentials are kept in a file of their own; give its full path");
}

#define IN_CONFIG(member) offsetof(struct config, member)
#define IN_TARGET(member) offsetof(struct target_config, member)

static const struct setting {
	const char *section, *key;
	bool (*set)(const char *value, void *field, GError **error);
	size_t offset;
} settings[] = {
	{"daemon", "window", set_window, IN_CONFIG(window_ns)},
	{"daemon", "overhead", set_overhead, IN_CONFIG(overhead)},
	{"store", "path", set_path, IN_CONFIG(store)},
	{"store", "hourly-after", set_duration, IN_CONFIG(retention.hourly_after_ns)},
	{"store", "daily-after", set_duration, IN_CONFIG(retention.daily_after_ns)},
	{"store", "max-age", set_duration, IN_CONFIG(retention.max_age_ns)},
	{"store", "max-size", set_size, IN_CONFIG(retention.max_bytes)},
	{"metrics", "file", set_path, IN_CONFIG(metrics_file)},
	{"metrics", "listen", set_address, IN_CONFIG(metrics_listen)},
	{"upload", "to", set_bucket, IN_CONFIG(s3.upload)},
	{"upload", "endpoint", set_endpoint, IN_CONFIG(s3.endpoint)},
	{"upload", "region", set_region, IN_CONFIG(s3.region)},
	{"upload", "credentials", set_credentials, IN_CONFIG(s3.credentials)},
	{"target", "unit", set_unit, IN_TARGET(unit)},
	{"target", "cgroup", set_cgroup, IN_TARGET(cgroup)},
	{"target", "executable", set_path, IN_TARGET(executable)},
	{"target", "container", set_text, IN_TARGET(containers.container)},
	{"target", "pod", set_text, IN_TARGET(containers.pod)},
	{"target", "namespace", set_text, IN_TARGET(containers.namespace)},
	{"target", "label", set_labels, IN_TARGET(containers.labels)},
	{"target", "probes", set_flag, IN_TARGET(probes)},
	{"target", "module", set_text, IN_TARGET(module)},
};

struct parser {
	struct config *config;
	const char *section;	      /* As spelled in `settings`. */
	struct target_config *target; /* Set in a target's section. */
	unsigned line_of[G_N_ELEMENTS(settings)];
};

static bool start_target(struct parser *parser, const char *name, unsigned line, GError **error)
{
	GPtrArray *targets = parser->config->targets;

	if (!g_ascii_isalnum(*name) || !is_made_of(name, NAME_CHARACTERS) ||
	    strlen(name) > LONGEST_TARGET_NAME)
		return fail(
			error,
			"a target needs a name of at most %d letters, digits, '-', '_' and '.', "
			"as in [target web]",
			LONGEST_TARGET_NAME);
	if (targets->len == MAX_TARGETS)
		return fail(error, "there can be at most %d targets; join some with a glob",
			    MAX_TARGETS);
	for (unsigned i = 0; i < targets->len; i++) {
		const struct target_config *other = targets->pdata[i];

		if (strcmp(other->name, name) == 0)
			return fail(error, "line %u already has a target '%s'; rename one",
				    other->line, name);
	}
	parser->target = g_new(struct target_config, 1);
	*parser->target = (struct target_config){.name = g_strdup(name), .line = line};
	g_ptr_array_add(targets, parser->target);
	for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
		if (strcmp(settings[i].section, "target") == 0)
			parser->line_of[i] = 0;
	}
	return true;
}

static bool start_section(struct parser *parser, const char *heading, unsigned line, GError **error)
{
	g_autofree char *kind = g_strndup(heading, strcspn(heading, " \t"));
	const char *name = heading + strlen(kind);

	name += strspn(name, " \t");
	parser->target = NULL;
	parser->section = NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
		if (g_ascii_strcasecmp(settings[i].section, kind) == 0)
			parser->section = settings[i].section;
	}
	if (g_strcmp0(parser->section, "target") == 0)
		return start_target(parser, name, line, error);
	return (parser->section && !*name) ||
	       fail(error,
		    "there is no section [%s]; choose from [daemon], [store], [metrics], "
		    "[upload] and [target NAME]",
		    heading);
}

static bool apply(struct parser *parser, const struct setting *setting, unsigned line,
		  const char *value, GError **error)
{
	unsigned *set_at = &parser->line_of[setting - settings];
	char *owner = parser->target ? (char *)parser->target : (char *)parser->config;

	if (*set_at)
		return fail(error, "line %u has set '%s' already; %s", *set_at, setting->key,
			    setting->set == set_labels ? "join the two with a comma"
			    : parser->target	       ? "use a glob or another target"
						       : "remove one");
	if (!*value)
		return fail(error, "'%s' has no value; give one or remove the line", setting->key);
	if (strchr("\"'", *value))
		return fail(error, "the value of '%s' is in quotes; remove them", setting->key);
	*set_at = line;
	return setting->set(value, owner + setting->offset, error);
}

static bool visit(void *data, unsigned line, const char *section, const char *key,
		  const char *value, GError **error)
{
	struct parser *parser = data;

	if (!key)
		return start_section(parser, section, line, error);
	if (!parser->section)
		return fail(error, "'%s' is in no section; put a heading such as [daemon] above it",
			    key);

	g_autofree char *wanted = g_strdelimit(g_ascii_strdown(key, -1), "_", '-');
	g_autoptr(GString) known = g_string_new(NULL);
	for (const struct setting *setting = settings; setting < settings + G_N_ELEMENTS(settings);
	     setting++) {
		if (strcmp(setting->section, parser->section) != 0)
			continue;
		if (strcmp(setting->key, wanted) == 0)
			return apply(parser, setting, line, value, error);
		g_string_append_printf(known, "%s%s", known->len ? ", " : "", setting->key);
	}
	return fail(error, "[%s] has no key '%s'; choose from %s", section, key, known->str);
}

static unsigned line_of_upload(const struct parser *parser)
{
	size_t i = 0;

	while (settings[i].set != set_bucket)
		i++;
	return parser->line_of[i];
}

static bool check_completeness(const struct parser *parser, const char *path, GError **error)
{
	const struct config *config = parser->config;

	if (config->s3.upload && !config->s3.endpoint)
		return fail(error, "%s:%u: 'to' names a bucket but no server; add an endpoint",
			    path, line_of_upload(parser));
	for (unsigned i = 0; i < config->targets->len; i++) {
		const struct target_config *target = config->targets->pdata[i];

		if (!target->unit && !target->cgroup && !target->executable &&
		    !filter_is_set(&target->containers))
			return fail(
				error,
				"%s:%u: target '%s' names no process; give it a unit, a cgroup, "
				"an executable, a container, a pod, a namespace or a label",
				path, target->line, target->name);
		if (target->module && !target->probes)
			return fail(error,
				    "%s:%u: target '%s' has a module to probe but no probes; add "
				    "'probes = yes'",
				    path, target->line, target->name);
	}
	return true;
}

static void free_target(void *data)
{
	struct target_config *target = data;

	g_free(target->name);
	g_free(target->unit);
	g_free(target->cgroup);
	g_free(target->executable);
	filter_clear(&target->containers);
	g_free(target->module);
	g_free(target);
}

static struct config *config_load(const char *path, GError **error)
{
	owned(config) config = g_atomic_rc_box_new0(struct config);
	struct parser parser = {.config = config};

	config->window_ns = NS_PER_HOUR / 6;
	config->overhead = DEFAULT_OVERHEAD;
	config->retention = (struct retention){
		.hourly_after_ns = 2 * NS_PER_HOUR,
		.daily_after_ns = 2 * NS_PER_DAY,
		.max_age_ns = 30 * NS_PER_DAY,
		.max_bytes = UINT64_C(4) << 30,
	};
	config->targets = g_ptr_array_new_with_free_func(free_target);
	if (path && !(ini_file_read(path, visit, &parser, error) &&
		      check_completeness(&parser, path, error)))
		return NULL;
	if (!config->store)
		config->store = g_strdup(DEFAULT_STORE_PATH);
	return g_steal_pointer(&config);
}

struct config *config_read(const char *path, GError **error)
{
	return config_load(path ?: DEFAULT_CONFIG_PATH, error);
}

struct config *config_read_optional(const char *path, GError **error)
{
	return path || access(DEFAULT_CONFIG_PATH, R_OK) == 0 ? config_read(path, error)
							      : config_load(NULL, error);
}

static void config_done(void *data)
{
	struct config *config = data;

	g_free(config->store);
	g_free(config->metrics_file);
	g_free(config->metrics_listen);
	g_free(config->s3.endpoint);
	g_free(config->s3.region);
	g_free(config->s3.credentials);
	g_free(config->s3.upload);
	g_ptr_array_unref(config->targets);
}

struct config *config_ref(struct config *config)
{
	return g_atomic_rc_box_acquire(config);
}

void config_unref(struct config *config)
{
	g_atomic_rc_box_release_full(config, config_done);
}

const char *target_label(const struct target_config *target)
{
	return target->unit ?: target->name;
}

bool target_equal(const struct target_config *a, const struct target_config *b)
{
	return !g_strcmp0(a->name, b->name) && !g_strcmp0(a->unit, b->unit) &&
	       !g_strcmp0(a->cgroup, b->cgroup) && !g_strcmp0(a->executable, b->executable) &&
	       filter_equal(&a->containers, &b->containers) && !g_strcmp0(a->module, b->module) &&
	       a->probes == b->probes;
}
