#include "service/listener.h"

#include <microhttpd.h>
#include <string.h>

#include "service/loopback.h"

#define MAX_CLIENTS 64
#define IDLE_SECONDS 10

struct listener {
	struct MHD_Daemon *server;
};

static enum MHD_Result answer(void *metrics, struct MHD_Connection *connection, const char *url,
			      const char *method G_GNUC_UNUSED, const char *version G_GNUC_UNUSED,
			      const char *body G_GNUC_UNUSED, size_t *body_size G_GNUC_UNUSED,
			      void **request G_GNUC_UNUSED)
{
	bool is_found = strcmp(url, "/metrics") == 0;
	g_autofree char *text = is_found ? metrics_render(metrics) : g_strdup("See /metrics\n");
	struct MHD_Response *response =
		MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_COPY);

	MHD_add_response_header(response, "Content-Type", "text/plain; version=0.0.4");

	enum MHD_Result result = MHD_queue_response(
		connection, is_found ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND, response);
	MHD_destroy_response(response);
	return result;
}

struct listener *listener_new(const char *address, struct metrics *metrics, GError **error)
{
	union loopback_address parsed;

	if (!loopback_parse(address, &parsed, error))
		return NULL;

	struct listener listener = {
		MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD |
					 (parsed.any.sa_family == AF_INET6 ? MHD_USE_IPv6 : 0),
				 0, NULL, NULL, answer, metrics, MHD_OPTION_SOCK_ADDR, &parsed,
				 MHD_OPTION_CONNECTION_LIMIT, MAX_CLIENTS,
				 MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END)};
	if (!listener.server)
		return fail_null(error, "cannot listen on %s: %m; choose another port", address);
	return g_memdup2(&listener, sizeof(listener));
}

void listener_free(struct listener *listener)
{
	MHD_stop_daemon(listener->server);
	g_free(listener);
}
