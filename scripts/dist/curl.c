/* Fits Debian's static libcurl to any machine, and to the libraries that the archive leaves out. */
#include <curl/curl.h>
#include <glib.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"

CURL *real_easy_init(void) __asm__("__real_curl_easy_init");
CURL *portable_easy_init(void) __asm__("__wrap_curl_easy_init");
void left_out(void);
int nothing_to_set_up(void);

/* Replaces the functions for SSH, LDAP, RTMP, Kerberos, cookies and smart cards; see dist.mk. */
void left_out(void)
{
	log_error("this build speaks only HTTP and HTTPS, with certificates from files");
	_exit(EXIT_FAILURE);
}

/* libcurl starts and ends libssh2 whether or not it is used. */
int nothing_to_set_up(void)
{
	return 0;
}

/* Prefers the machine's own certificate authorities, as those are kept up to date. */
static char *find_authorities(void)
{
	static const char *const usual[] = {
		"/etc/ssl/certs/ca-certificates.crt", /* Debian, Ubuntu, Alpine, Arch */
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Red Hat, Amazon Linux */
		"/etc/ssl/ca-bundle.pem",			     /* SUSE */
		"/etc/ssl/cert.pem",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(usual); i++) {
		if (access(usual[i], R_OK) == 0)
			return g_strdup(usual[i]);
	}

	g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
	return g_canonicalize_filename("../../share/bpfprof/ca-certificates.crt", program ?: "/");
}

CURL *portable_easy_init(void)
{
	CURL *curl = real_easy_init();
	g_autofree char *authorities = find_authorities();

	curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https,file");
	curl_easy_setopt(curl, CURLOPT_SOCKS5_AUTH, CURLAUTH_BASIC);
	curl_easy_setopt(curl, CURLOPT_CAINFO, authorities);
	/* libcurl's default is Debian's folder, and it fails on a machine that lacks it. */
	curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, authorities);
	curl_easy_setopt(curl, CURLOPT_PROXY_CAPATH, NULL);
	return curl;
}
