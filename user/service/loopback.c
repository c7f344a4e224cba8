#include "service/loopback.h"

#include <arpa/inet.h>
#include <string.h>

bool loopback_parse(const char *text, union loopback_address *address, GError **error)
{
	g_autofree char *url = g_strconcat("http://", text, NULL);
	g_autofree char *host = NULL;
	int port = 0;

	*address = (union loopback_address){0};
	if (!strpbrk(text, "/@?#") &&
	    g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, &host, &port, NULL) && port > 0) {
		const char *number = g_ascii_strcasecmp(host, "localhost") ? host : "127.0.0.1";

		if (inet_pton(AF_INET, number, &address->v4.sin_addr) == 1 &&
		    ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET) {
			address->v4.sin_family = AF_INET;
			address->v4.sin_port = htons(port);
			return true;
		}
		if (inet_pton(AF_INET6, number, &address->v6.sin6_addr) == 1 &&
		    IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr)) {
			address->v6.sin6_family = AF_INET6;
			address->v6.sin6_port = htons(port);
			return true;
		}
	}
	return fail(error,
		    "'%s' is not a loopback address and a port; write it like 127.0.0.1:9464",
		    text);
}
