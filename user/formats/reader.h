/* The foreign profiles that `bpfprof show` prints. readers.def lists them. */
#pragma once

#include "base/array.h"
#include "base/error.h"

#define FOREIGN_PROFILE_SIZE_LIMIT ((size_t)1 << 30)

struct reader {
	const char *name;	 /* As in "cannot read FILE as a ...". */
	const char *file_prefix; /* For a format without a magic number, else NULL. */
	bool (*recognizes)(const uint8_t *data, size_t size);
	/* Appends YAML. A message names only the fault, as in "a root has no GUID". */
	bool (*show)(const uint8_t *data, size_t size, GString *out, GError **error);
};

#define READER(name) extern const struct reader name##_reader;
#include "formats/readers.def"
#undef READER

/* NULL if no reader recognizes the bytes. */
const struct reader *reader_for(const uint8_t *data, size_t size);

/* NULL if no reader claims files of this name. */
const struct reader *reader_for_path(const char *path);

/*
 * A small file can expand to endless text. Fails if `yaml_size` is absurd for a file of this size.
 */
bool reader_check_yaml_size(uint64_t yaml_size, size_t file_size, GError **error);
