/* Selectors of labels, the names of workloads, and ids in cgroups. */
#include "unit.h"

#include "target/containers/filter.h"
#include "target/containers/workload.h"

#define SEED 1
#define ROUNDS 3000
#define ID "805b902ed98fdc1409c76e9aa94964787a904c80f46fc3ee74283509108f5e73"

/* From words such as "app=web". */
static GHashTable *labels_from(const char *words)
{
	g_auto(GStrv) pairs = g_strsplit(words, " ", 0);
	GHashTable *labels = labels_new();

	for (char **pair = pairs; *pair; pair++) {
		size_t length = strcspn(*pair, "=");

		g_hash_table_insert(labels, g_strndup(*pair, length), g_strdup(*pair + length + 1));
	}
	return labels;
}

static bool selects(const char *selector)
{
	g_autoptr(GHashTable) labels = labels_from("app=web example.com/tier=front empty=");
	const struct container container = {.labels = labels};

	return filter_matches(&(struct container_filter){.labels = (char *)selector}, &container);
}

static char *join_at_random(GRand *random, const char *const *pieces, size_t count, int most)
{
	GString *text = g_string_new(NULL);

	for (int i = g_rand_int_range(random, 0, most); i > 0; i--)
		g_string_append(text, pieces[g_rand_int_range(random, 0, count)]);
	return g_string_free(text, FALSE);
}

TEST(selectors_mean_what_they_do_to_kubectl)
{
	static const char *const yes[] = {"app",
					  "app=web",
					  " app == web , empty= ",
					  "gone!=web",
					  "!gone",
					  "app in (a, web)",
					  "gone notin (a)",
					  "example.com/tier=front,app notin(db,x),app"};
	static const char *const no[] = {
		"gone", "gone=",      "app=Web",      "app=we",		 "app!=web",
		"!app", "app in (a)", "gone in (a,)", "app notin (web)", "app,gone"};
	static const char *const bad[] = {"",	       ",",	     "app,",	"=web",
					  "app=a=b",   "app in web", "app web", "!app=web",
					  "app in (a", "app,,empty"};

	for (size_t i = 0; i < G_N_ELEMENTS(yes); i++)
		assert_true(selects(yes[i]));
	for (size_t i = 0; i < G_N_ELEMENTS(no); i++)
		assert_true(filter_check_labels(no[i], NULL) && !selects(no[i]));
	for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
		assert_false(filter_check_labels(bad[i], NULL) || selects(bad[i]));
}

TEST(a_comma_means_and_in_any_selector)
{
	static const char *const pieces[] = {"app", "web",  "=", "!", " ",
					     ",",   " in ", "(", ")", "\xff"};
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
	unsigned sound = 0;

	for (int round = 0; round < ROUNDS; round++) {
		g_autofree char *selector = join_at_random(random, pieces, G_N_ELEMENTS(pieces), 6);
		g_autofree char *with_true = g_strconcat(selector, ",app", NULL);
		g_autofree char *with_false = g_strconcat(selector, ",gone", NULL);

		sound += selects(selector);
		assert_int_equal(selects(with_true), selects(selector));
		assert_false(selects(with_false));
	}
	assert_true(sound > ROUNDS / 100);
}

TEST(any_text_gives_a_folder_of_its_own)
{
	static const char *const pieces[] = {"a", ".", "..", "/", "\n", "\xff", "_", ID};
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
	g_autoptr(GHashTable) parts_by_name = labels_new();

	for (int round = 0; round < ROUNDS; round++) {
		char *part = join_at_random(random, pieces, G_N_ELEMENTS(pieces), 6);
		char *name = workload_name((const char *[]){part, part, part, NULL});
		g_autofree char *folder = g_uri_escape_string(name, NULL, FALSE);

		assert_in_range(strlen(folder), 1, NAME_MAX);
		assert_true(*name != '.' && g_str_is_ascii(name) && !strchr(name, '\n'));
		assert_string_equal(g_hash_table_lookup(parts_by_name, name) ?: part, part);
		g_hash_table_insert(parts_by_name, name, part);
	}
}

static void check_workload(const char *words, const char *expected)
{
	g_autoptr(GHashTable) labels = labels_from(words);
	struct container *container = container_new(ID, "name", labels);

	assert_string_equal(container->workload, expected);
	container_free(container);
}

TEST(replicas_outside_kubernetes_share_their_service)
{
#define COMPOSE "com.docker.compose.project=site com.docker.compose.service=api"
	check_workload("", "name");
	check_workload(COMPOSE, "name");
	check_workload(COMPOSE " com.docker.compose.oneoff=False", "site/api");
	check_workload("com.docker.swarm.service.name=site_api", "site_api");
}

static void check_keys(const char *cgroup, const char *expected)
{
	g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);

	container_keys_in(cgroup, keys);
	g_ptr_array_add(keys, NULL);

	g_autofree char *joined = g_strjoinv(" ", (char **)keys->pdata);
	assert_string_equal(joined, expected);
}

TEST(only_whole_ids_are_found)
{
	check_keys("", "");
	check_keys("/", "");
	check_keys("/system.slice/nginx.service", "");
	check_keys("/system.slice/docker-" ID ".scope/init.scope", ID);
	check_keys("/system.slice/docker-0" ID ".scope", "");
	check_keys("/default/web", "default/web");
	check_keys("/../../pod1/" ID, "../.. " ID);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(selectors_mean_what_they_do_to_kubectl),
		cmocka_unit_test(a_comma_means_and_in_any_selector),
		cmocka_unit_test(any_text_gives_a_folder_of_its_own),
		cmocka_unit_test(replicas_outside_kubernetes_share_their_service),
		cmocka_unit_test(only_whole_ids_are_found),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
