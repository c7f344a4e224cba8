/* Telling which build a file is. */
#pragma once

#include "binary/file.h"

#define HASH_ID_PREFIX "sha256-"

bool binary_has_build_id(const struct binary *binary);

/* The build id in hex or, if there is none, HASH_ID_PREFIX and the hash of the file. */
const char *binary_id(struct binary *binary);

/*
 * For a file with sections but no build id, a hash of its code and data, which stripping does not
 * change. Otherwise NULL.
 */
const char *binary_loaded_hash(struct binary *binary);

/* Whether it is the build with that id or loaded hash, stripped or not. The hash may be NULL. */
bool binary_is_build(struct binary *binary, const char *id, const char *loaded_hash);

/*
 * Finds that build, with its code, at `path` in a sysroot or under its name in a debug folder; or
 * returns NULL. It skips the file at `path` itself, which the caller checks.
 */
struct binary *binary_find(const char *path, const char *id, const char *loaded_hash);

char *build_id_text(const uint8_t *bytes, size_t size);
