/* The section that AWS_PROFILE names, in a file like ~/.aws/credentials or ~/.aws/config. */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"

/* What the file leaves out is NULL. */
struct aws_profile {
	char *path;
	char *key_id, *secret, *token;
	char *process;
	char *role, *token_file, *session_name;
	char *sso; /* It is read only to tell the user that single sign-on is not supported. */
};

const char *aws_profile_name(void);
struct aws_profile *aws_profile_read(const char *path, GError **error);

/* Whether the section names no source of keys. */
bool aws_profile_is_empty(const struct aws_profile *profile);

void aws_profile_free(struct aws_profile *profile);
DEFINE_OWNED(aws_profile, aws_profile_free)
