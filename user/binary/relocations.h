/* What the dynamic linker will write into a binary. */
#pragma once

#include "binary/file.h"

/* A word that will hold the address of a function. */
struct linked_slot {
	uint64_t address;
	const char *name;  /* Of the function; NULL if a resolver chooses it. */
	uint64_t resolver; /* The address of that resolver. */
};

/* Of struct linked_slot, by address. */
GArray *binary_linked_slots(struct binary *binary);

/* The ELF address that the word at `address` will point to. */
bool binary_pointer_at(struct binary *binary, uint64_t address, uint64_t *pointer);
