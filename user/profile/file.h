/* The .bpfprof file: include/profile.proto in one checksummed zstd frame. */
#pragma once

#include "base/compress.h"
#include "base/output.h"
#include "profile/profile.h"

#define PROFILE_VERSION 2
#define PROFILE_SIZE_LIMIT ((size_t)512 << 20) /* Of the message, once decompressed. */

struct profile *profile_read(const char *path, GError **error);

/* Sorts the profile first. */
bool profile_write(struct profile *profile, struct output *output, GError **error);

/* The same, to and from the message in memory, uncompressed. */
struct profile *profile_decode(const void *message, size_t size, GError **error);
GBytes *profile_encode(struct profile *profile);

/* To and from the bytes of a file; `name` is for messages. */
GBytes *profile_pack(struct profile *profile, enum compression compression, GError **error);
struct profile *profile_unpack(GBytes *file, const char *name, GError **error);

/* Whether reading failed only because a later release wrote the profile. */
bool profile_is_too_new(const GError *error);
