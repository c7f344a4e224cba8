#include "service/s3/identity.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/input.h"
#include "service/s3/deadline.h"
#include "service/s3/http.h"
#include "service/s3/location.h"
#include "service/s3/retry.h"
#include "service/s3/s3_xml.h"

#define ATTEMPTS 3
#define PAUSE_US (200 * G_TIME_SPAN_MILLISECOND)
#define TIMEOUT_SECONDS 20L
#define DEFAULT_SESSION_NAME "bpfprof"

struct question {
	const char *address;
	const char *token;	   /* Kept out of messages. May be NULL. */
	const char *form, *header; /* At most one of them. */
	const char *cure;	   /* The advice to show if the server refuses. */
	const _Atomic int64_t *deadline_us;
};

static char *read_token(const char *path, GError **error)
{
	/* The message does not show the path, in case the user has set it to the token itself. */
	if (access(path, R_OK) != 0)
		return fail_null(error,
				 "cannot read the token's file: %m; check its path and mount");

	g_autoptr(GBytes) content = input_read(path, KEYS_SIZE_LIMIT, error);
	if (!content)
		return NULL;

	size_t size;
	const char *bytes = g_bytes_get_data(content, &size);
	g_autofree char *token = g_strstrip(g_strndup(size ? bytes : "", size));
	return *token ? g_steal_pointer(&token) : fail_null(error, "%s holds no token", path);
}

static int on_progress(void *deadline_us, curl_off_t a G_GNUC_UNUSED, curl_off_t b G_GNUC_UNUSED,
		       curl_off_t c G_GNUC_UNUSED, curl_off_t d G_GNUC_UNUSED)
{
	return deadline_has_passed(deadline_us);
}

static CURLcode attempt(const struct question *question, GString *answer, long *status)
{
	struct reply reply = {g_string_truncate(answer, 0), KEYS_SIZE_LIMIT};
	CURL *curl = http_new(question->address, &reply);
	struct curl_slist *headers =
		question->header ? curl_slist_append(NULL, question->header) : NULL;

	if (question->form)
		curl_easy_setopt(curl, CURLOPT_POSTFIELDS, question->form);
	/* Plain HTTP bypasses any proxy, which could otherwise read the token and the keys. */
	if (g_ascii_strncasecmp(question->address, "http:", strlen("http:")) == 0)
		curl_easy_setopt(curl, CURLOPT_PROXY, "");
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT, TIMEOUT_SECONDS);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, question->deadline_us);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);

	CURLcode result = curl_easy_perform(curl);
	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, status);
	curl_easy_cleanup(curl);
	curl_slist_free_all(headers);
	return result;
}

static bool ask(const struct question *question, GString *answer, GError **error)
{
	for (int attempts = 1;; attempts++) {
		long status = 0;
		CURLcode result = attempt(question, answer, &status);

		if (result == CURLE_OK && status == 200)
			return true;
		if (deadline_has_passed(question->deadline_us))
			return fail(error, "there is no time left");

		g_autofree char *found = s3_parse_error_code(answer->str, answer->len);
		const char *code =
			found && !(question->token && strstr(found, question->token)) ? found : "";
		bool may_pass = retry_fault(result, status, code) != FAULT_NONE;

		if (may_pass && attempts < ATTEMPTS)
			g_usleep(attempts * PAUSE_US);
		else if (result == CURLE_WRITE_ERROR)
			return fail(error, "the answer has over %d MiB", KEYS_SIZE_LIMIT >> 20);
		else if (result == CURLE_PEER_FAILED_VERIFICATION)
			return fail(error, "the server's certificate is not trusted; name its "
					   "authority's file in AWS_CA_BUNDLE");
		else if (result != CURLE_OK)
			return fail(error, "%s; check the server", curl_easy_strerror(result));
		else
			return fail(error, "the server answered %ld%s%s; %s", status,
				    *code ? " " : "", code,
				    may_pass ? "try again later" : question->cure);
	}
}

static char *checked_address(const char *variable, GError **error)
{
	const char *address = aws_variable(variable);

	return s3_check_endpoint(address, NULL)
		       ? g_strdup(address)
		       : fail_null(error,
				   "%s is not a server's address; write it like "
				   "https://sts.eu-west-1.amazonaws.com",
				   variable);
}

char *identity_sts_address(const char *s3_endpoint, const char *region, GError **error)
{
	static const char *const domains[] = {".amazonaws.com", ".amazonaws.com.cn"};
	g_autoptr(GUri) uri = g_uri_parse(s3_endpoint, G_URI_FLAGS_NONE, NULL);
	g_autofree char *host = g_ascii_strdown(g_uri_get_host(uri), -1);

	if (aws_variable("AWS_ENDPOINT_URL_STS"))
		return checked_address("AWS_ENDPOINT_URL_STS", error);
	for (size_t i = 0; i < G_N_ELEMENTS(domains); i++) {
		if (g_str_has_suffix(host, domains[i]))
			return g_strconcat("https://sts.", region, domains[i], NULL);
	}
	/* AWS's own tools use this variable for every service, STS included. */
	if (aws_variable("AWS_ENDPOINT_URL"))
		return checked_address("AWS_ENDPOINT_URL", error);
	return fail_null(error, "no STS server is named; set AWS_ENDPOINT_URL_STS");
}

static void add_field(GString *form, const char *name, const char *value)
{
	g_string_append_printf(form, "&%s=", name);
	g_string_append_uri_escaped(form, value, NULL, FALSE);
}

static char *credential_in(const GString *answer, const char *name)
{
	g_autofree char *path = g_strconcat("Credentials/", name, NULL);

	return s3_parse_text(answer->str, answer->len, path);
}

struct keys *identity_ask_sts(const char *address, const struct web_identity *identity,
			      const _Atomic int64_t *deadline_us, GError **error)
{
	g_autoptr(GString) form =
		g_string_new("Action=AssumeRoleWithWebIdentity&Version=2011-06-15");
	g_autoptr(GString) answer = g_string_new(NULL);
	g_autofree char *token = read_token(identity->token_file, error);

	if (!token)
		return NULL;
	add_field(form, "RoleArn", identity->role);
	add_field(form, "RoleSessionName", identity->session_name ?: DEFAULT_SESSION_NAME);
	add_field(form, "WebIdentityToken", token);

	const struct question question = {
		.address = address,
		.token = token,
		.form = form->str,
		.cure = "check the role, and that it trusts this token's issuer and subject",
		.deadline_us = deadline_us,
	};
	if (!ask(&question, answer, error))
		return NULL;

	g_autofree char *id = credential_in(answer, "AccessKeyId");
	g_autofree char *secret = credential_in(answer, "SecretAccessKey");
	g_autofree char *session = credential_in(answer, "SessionToken");
	g_autofree char *expiry = credential_in(answer, "Expiration");
	return keys_new(id, secret, session, expiry, error);
}

static bool is_on_this_node(const char *host)
{
	static const char *const known[] = {"localhost",      "::1",	      "169.254.170.2",
					    "169.254.170.23", "fd00:ec2::23", NULL};
	struct in_addr number;

	return g_strv_contains(known, host) ||
	       (inet_pton(AF_INET, host, &number) == 1 &&
		ntohl(number.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

bool identity_check_agent(const char *address, GError **error)
{
	g_autoptr(GUri) uri = g_uri_parse(address, G_URI_FLAGS_ENCODED, NULL);
	const char *scheme = uri && !g_uri_get_userinfo(uri) ? g_uri_get_scheme(uri) : "";

	return strcmp(scheme, "https") == 0 ||
	       (strcmp(scheme, "http") == 0 && is_on_this_node(g_uri_get_host(uri) ?: "")) ||
	       fail(error, "the address must be one of HTTPS, of loopback or of the node's agent, "
			   "with no user or password");
}

struct keys *identity_ask_agent(const char *address, const _Atomic int64_t *deadline_us,
				GError **error)
{
	const char *path = aws_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");

	if (!identity_check_agent(address, error))
		return NULL;

	g_autofree char *token = path ? read_token(path, error)
				      : g_strdup(aws_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN"));
	if (path && !token)
		return NULL;
	if (token && strpbrk(token, "\r\n"))
		return fail_null(error, "the token has more than one line");

	g_autofree char *header = token ? g_strconcat("Authorization: ", token, NULL) : NULL;
	g_autoptr(GString) answer = g_string_new(NULL);
	const struct question question = {
		.address = address,
		.token = token,
		.header = header,
		.cure = "check that the pod's service account is associated with a role",
		.deadline_us = deadline_us,
	};
	return ask(&question, answer, error) ? keys_from_json(answer, KEYS_OF_AGENT, error) : NULL;
}
