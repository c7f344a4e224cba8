/* What needs no server: signatures, the choice of addresses, and the parsers of keys and INI. */
#include <sys/mman.h>

#include "base/ini_file.h"
#include "service/s3/identity.h"
#include "service/s3/signature.h"

#include "unit.h"

#define SEED 1
#define ROUNDS 5000

static char *header_for(const char *address, const char *name)
{
	owned(keys) keys = keys_new("AKIAIOSFODNN7EXAMPLE",
				    "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", NULL, NULL, NULL);
	g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, "", 0);
	g_autoptr(GDateTime) time = g_date_time_new_utc(2013, 5, 24, 0, 0, 0);
	struct curl_slist *headers =
		signature_headers(&(struct unsigned_request){"GET", (char *)address, hash, NULL},
				  "us-east-1", keys, time);
	char *found = NULL;

	for (struct curl_slist *header = headers; header && !found; header = header->next)
		found = g_str_has_prefix(header->data, name) ? g_strdup(header->data) : NULL;
	curl_slist_free_all(headers);
	return found;
}

TEST(the_signature_is_that_of_the_example_in_the_s3_api_reference)
{
	g_autofree char *line = header_for(
		"https://examplebucket.s3.amazonaws.com/?max-keys=2&prefix=J", "Authorization");

	assert_string_equal(strrchr(line, '='),
			    "=34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7");
}

TEST(the_host_is_signed_as_clients_send_it)
{
	const char *const cases[][2] = {{"HTTPS://s3.test:443/b", "Host: s3.test"},
					{"http://s3.test:443/b", "Host: s3.test:443"},
					{"http://[::1]:9000/b", "Host: [::1]:9000"},
					{"http://bücher.test/b", "Host: xn--bcher-kva.test"}};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *line = header_for(cases[i][0], "Host");

		assert_string_equal(line, cases[i][1]);
	}
}

TEST(sts_is_assumed_only_beside_amazons_s3)
{
	const char *const cases[][2] = {
		{"https://s3.eu-west-1.amazonaws.com", "https://sts.r.amazonaws.com"},
		{"https://S3.cn-north-1.amazonaws.com.cn:443", "https://sts.r.amazonaws.com.cn"},
		{"https://s3.amazonaws.com.test", "none"},
		{"https://minio.test/.amazonaws.com", "none"}};

	g_unsetenv("AWS_ENDPOINT_URL_STS");
	g_unsetenv("AWS_ENDPOINT_URL");
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *address = identity_sts_address(cases[i][0], "r", NULL);

		assert_string_equal(address ?: "none", cases[i][1]);
	}
}

TEST(a_token_goes_in_the_clear_only_within_the_node)
{
	const char *const good[] = {"http://169.254.170.23/v1/credentials",
				    "http://[fd00:ec2::23]/v1/credentials", "http://127.0.0.2:80/",
				    "http://localhost/?a=b", "https://agent.test/"};
	const char *const bad[] = {
		"http://169.254.169.254/latest", "http://agent.test/", "http://127.0.0.1.test/",
		"http://127.0.0.1@agent.test/",	 "file:///etc/keys",   "/v1/credentials"};

	for (size_t i = 0; i < G_N_ELEMENTS(good); i++)
		assert_true(identity_check_agent(good[i], NULL));
	for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
		assert_false(identity_check_agent(bad[i], NULL));
}

static const char *any_of(GRand *random, const char *const *choices)
{
	return choices[g_rand_int_range(random, 0, g_strv_length((char **)choices))];
}

TEST(keys_from_any_answer_fit_into_headers)
{
	const char *const values[] = {"\"a\"",	   "\"b+/=\"",	  "\"\"",
				      "\"a\\nb\"", "\"\\u0000\"", "null",
				      "7",	   "{}",	  "\"2999-01-01T00:00:00+01:00\"",
				      NULL};
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
	g_autoptr(GString) text = g_string_new(NULL);
	int accepted = 0;

	for (int round = 0; round < ROUNDS; round++) {
		g_string_assign(text, "{\"Version\": 1");
		for (const char **name = (const char *[]){"AccessKeyId", "SecretAccessKey", "Token",
							  "Expiration", NULL};
		     *name; name++)
			g_string_append_printf(text, ", \"%s\": %s", *name, any_of(random, values));

		owned(keys) keys =
			keys_from_json(g_string_append_c(text, '}'), KEYS_OF_AGENT, NULL);
		if (!keys)
			continue;

		g_autofree char *all = g_strconcat(keys->id, keys->secret, keys->token, NULL);
		assert_true(*keys->id && *keys->secret && !strpbrk(all, " \r\n"));
		assert_true(keys->expiry_us > g_get_real_time());
		accepted++;
	}
	assert_in_range(accepted, 1, ROUNDS / 2);
}

static bool note(void *notes, unsigned line, const char *section, const char *key,
		 const char *value, GError **error G_GNUC_UNUSED)
{
	g_string_append_printf(notes, "%u[%s]%s=%s|", line, section, key ?: "-", value ?: "-");
	return true;
}

/* What was visited, and then any error without its path. */
static char *read_ini(const char *text)
{
	owned_fd fd = memfd_create("ini", MFD_CLOEXEC);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autoptr(GError) error = NULL;
	GString *notes = g_string_new(NULL);

	assert_int_equal(write(fd, text, strlen(text)), strlen(text));
	if (!ini_file_read(path, note, notes, &error))
		g_string_append(notes, error->message + strlen(path));
	return g_string_free(notes, FALSE);
}

TEST(ini_values_are_taken_as_written)
{
	g_autofree char *notes =
		read_ini("a=b\n[ x\ty ]#\nc : /d#e;f\\n=g:h ;i\nj[k] = \xff\nl =\n");

	assert_string_equal(notes,
			    "1[]a=b|2[x y]-=-|3[x y]c=/d#e;f\\n=g:h|4[x y]j[k]=\xff|5[x y]l=|");
}

TEST(any_ini_reads_alike_with_other_line_ends_and_errors_quote_nothing)
{
	const char *const pieces[] = {"HUSH", "[",	 "]",	 "=",	 ":",	     "#",
				      ";",    " ",	 "\t",	 "\xff", "\xc2\xa0", "\\",
				      "\n",   "\n[s]\n", "\nk=", NULL};
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

	for (int round = 0; round < ROUNDS; round++) {
		g_autoptr(GString) text = g_string_new(NULL);

		for (int i = g_rand_int_range(random, 0, 12); i-- > 0;)
			g_string_append(text, any_of(random, pieces));

		g_autofree char *clean = read_ini(text->str);
		g_string_replace(text, "\n", " \r\n\t", 0);
		g_autofree char *untidy = read_ini(g_string_prepend(text, "\xef\xbb\xbf")->str);
		assert_string_equal(clean, untidy);
		assert_null(strstr(strrchr(clean, '|') ?: clean, "HUSH"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_signature_is_that_of_the_example_in_the_s3_api_reference),
		cmocka_unit_test(the_host_is_signed_as_clients_send_it),
		cmocka_unit_test(sts_is_assumed_only_beside_amazons_s3),
		cmocka_unit_test(a_token_goes_in_the_clear_only_within_the_node),
		cmocka_unit_test(keys_from_any_answer_fit_into_headers),
		cmocka_unit_test(ini_values_are_taken_as_written),
		cmocka_unit_test(any_ini_reads_alike_with_other_line_ends_and_errors_quote_nothing),
	};

	g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
