/* An address that only this machine can reach. */
#pragma once

#include <netinet/in.h>

#include "base/error.h"

union loopback_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* Reads "127.0.0.1:9464" and the like. */
bool loopback_parse(const char *text, union loopback_address *address, GError **error);
