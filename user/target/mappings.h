/* The code that a process had mapped at one moment. */
#pragma once

#include "target/image.h"
#include "target/maps_line.h"

struct mapping {
	uint64_t start, end;
	uint64_t bias;
	struct image *image;
	bool is_main; /* Of the process's executable. */
	bool is_copy; /* An anonymous copy of the file's code, where uprobes do not work. */
};

/*
 * Of struct mapping, by address; NULL if the process is gone. Code that is in no file belongs to
 * *generated, which is made when first needed.
 */
GArray *mappings_read(pid_t pid, struct image **generated);

GArray *mappings_new(void);
void mappings_append(GArray *mappings, const struct mapping *mapping);
const struct mapping *mappings_find(GArray *mappings, uint64_t address);
