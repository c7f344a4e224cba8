/* Keys in exchange for the token that a cluster gives a pod. Tokens are read anew each time. */
#pragma once

#include "service/s3/keys.h"

struct web_identity {
	const char *role, *token_file;
	const char *session_name; /* May be NULL. */
};

/* The STS server that goes with an S3 endpoint. To be freed. */
char *identity_sts_address(const char *s3_endpoint, const char *region, GError **error);

/* STS's AssumeRoleWithWebIdentity. */
struct keys *identity_ask_sts(const char *address, const struct web_identity *identity,
			      const _Atomic int64_t *deadline_us, GError **error);

/* As with AWS's SDKs, plain HTTP may lead only to loopback and to the agents of EKS and ECS. */
bool identity_check_agent(const char *address, GError **error);

/* EKS Pod Identity, which AWS's documentation calls the container credential provider. */
struct keys *identity_ask_agent(const char *address, const _Atomic int64_t *deadline_us,
				GError **error);
