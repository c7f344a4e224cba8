/* Decoding a binary's instructions, with the decoder of the machine that it was built for. */
#pragma once

#include "binary/file.h"
#include "binary/function.h"
#include "machine/machine.h"

/*
 * The bytes of the instructions from `first` to `last`, and of the few before that a decoder needs.
 */
struct machine_code binary_code(struct binary *binary, uint64_t first, uint64_t last);

/*
 * False if the bytes are no instruction, or are marked as data. A target that is a veneer is
 * replaced by the veneer's own.
 */
bool instruction_decode(struct binary *binary, uint64_t address, struct instruction *instruction);

/*
 * Appends the function's instructions, as far as they can be decoded, and returns whether all
 * could. It steps over what is marked as data.
 */
bool instructions_decode(struct binary *binary, const struct function *function,
			 GArray *instructions);

/* Disassembly, to be freed with g_free(). */
char *instruction_text(struct binary *binary, uint64_t address);

struct shape instruction_shape(struct binary *binary, uint64_t address);
