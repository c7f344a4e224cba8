/* The anonymous memory of a running process, open for reading only. */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "base/cleanup.h"

/*
 * Each piece that memory_visit() gives has this many more bytes after it; zeros if the memory ends.
 */
#define MEMORY_OVERLAP 256

struct memory;

struct region {
	uint64_t start, end;
	bool is_code;
	bool is_malloc; /* It looks like one of glibc's heaps. */
};

/*
 * The handle stays with this address space, even if the pid is reused. NULL if the process is gone.
 */
struct memory *memory_open(pid_t pid);
void memory_free(struct memory *memory);

/* False once the process has exited, or runs another program. */
bool memory_is_alive(const struct memory *memory);

/* Of struct region, by address: what is executable or writable. NULL if the process is gone. */
GArray *memory_regions(const struct memory *memory);

const struct region *regions_find(GArray *regions, uint64_t address);

/* Returns how many bytes it read before the memory ended. */
size_t memory_read_some(const struct memory *memory, uint64_t address, void *buffer, size_t size);

/* False unless all of it could be read. */
bool memory_read(const struct memory *memory, uint64_t address, void *buffer, size_t size);

/* NULL unless all of it could be read. */
GBytes *memory_read_bytes(const struct memory *memory, uint64_t address, size_t size);

typedef void memory_visitor(uint64_t address, const uint8_t *piece, size_t size, void *data);

/* Visits the pages that the process has touched. Reading the others would cost it page tables. */
void memory_visit(const struct memory *memory, const struct region *region, memory_visitor *visit,
		  void *data);
