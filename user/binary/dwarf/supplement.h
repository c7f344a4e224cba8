/* The file into which dwz moved the DWARF that several binaries share. */
#pragma once

#include "binary/dwarf/side_file.h"
#include "binary/file.h"

struct supplement {
	char *name;		/* As the DWARF has it. */
	char *id;		/* In hex. */
	struct side_file *file; /* NULL if it was not found. */
};

/* `holder` is the binary or debug file with the DWARF. NULL if that refers to no such file. */
struct supplement *supplement_find(struct binary *holder);
void supplement_free(struct supplement *supplement);
DEFINE_OWNED(supplement, supplement_free)
