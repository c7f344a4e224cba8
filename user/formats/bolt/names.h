/* From the names in BOLT's profiles and messages back to a binary's functions. */
#pragma once

#include "binary/binary.h"

/* Leads from each of "name", "local/2" and "local/file.c/1" to a const struct function. */
GHashTable *bolt_names_of(struct binary *binary);
