/* INI files, read so that every error can name its line. */
#pragma once

#include "base/error.h"

/* `key` and `value` are NULL at the start of a section. `section` is "" before the first. */
typedef bool ini_visitor(void *data, unsigned line, const char *section, const char *key,
			 const char *value, GError **error);

/* Errors start with "PATH:LINE: ". Those about syntax quote nothing, as a line may be secret. */
bool ini_file_read(const char *path, ini_visitor *visit, void *data, GError **error);
