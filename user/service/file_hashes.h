/*
 * Any program can claim another's build id, so the store tells binaries apart by their SHA-256.
 * Hashing reads a whole file, so the hashes of the binaries that are in use are cached here.
 */
#pragma once

#include "service/batch.h"

struct file_hashes;

struct file_hashes *file_hashes_new(void);
void file_hashes_free(struct file_hashes *hashes);

/*
 * Sets the hash of each file of the batch, and of the modules in its windows. A binary gets none if
 * it is too large for the store, or was overwritten before it could be read.
 */
void file_hashes_fill_in(struct file_hashes *hashes, struct batch *batch);
