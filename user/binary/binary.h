/*
 * An x86-64 ELF file: its identity, its bytes and its functions. Every address here is an ELF
 * virtual address. The file may be hostile, and may be truncated while it is open.
 */
#pragma once

#include <libelf.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/error.h"

struct binary;

#define PLT_SUFFIX "@PLT"

/* The stub that calls an ifunc is named for its resolver's address. */
#define IFUNC_STUB_PREFIX "ifunc_"

/* Added to a file's path, it names one place for its debug file. */
#define DEBUG_SUFFIX ".debug"

/* Aliases and folded functions are one function. No two overlap. */
struct function {
	uint64_t address;
	uint64_t size;
	const char *name;      /* Mangled. Without a symbol, "func_" and the address in hex. */
	uint32_t local_number; /* For a local symbol, its rank from 1 among those of that name. */
	bool is_cold_part : 1; /* Split off another function; arriving there is no entry. */
	bool is_plt_stub : 1;  /* Named "puts@PLT". */
	bool is_unnamed : 1;
};

static inline bool function_covers(const struct function *function, uint64_t address)
{
	return address - function->address < function->size;
}

/* These are quick: functions and debug files are read on first use. */
struct binary *binary_open(const char *path, GError **error);
/* Takes over `fd`. Debug files are also sought below `root`, the target's "/", unless NULL. */
struct binary *binary_open_fd(int fd, const char *path, const char *root, GError **error);
void binary_free(struct binary *binary);
DEFINE_OWNED(binary, binary_free)

const char *binary_path(const struct binary *binary);
int binary_fd(const struct binary *binary);
Elf *binary_elf(const struct binary *binary);

/* The separate file of the same build that holds symbols and DWARF, or else binary_elf(). */
Elf *binary_debug_elf(struct binary *binary);

/* That separate file, which `binary` owns, or NULL. */
struct binary *binary_debug_file(struct binary *binary);

/* The build id in hex or, if there is none, "sha256-" and the hash of the file. */
const char *binary_id(struct binary *binary);

/* For executable segments only. */
bool binary_address_to_offset(const struct binary *binary, uint64_t address, uint64_t *offset);

/* From the first executable byte to just after the last. */
void binary_code_range(const struct binary *binary, uint64_t *start, uint64_t *end);

/* NULL unless the file holds all `size` bytes. They stay valid as long as the binary. */
const uint8_t *binary_bytes(struct binary *binary, uint64_t address, uint64_t size);

/* Of struct function, by address. */
GArray *binary_functions(struct binary *binary);

/* The function that covers the address, or NULL. */
const struct function *binary_function_at(struct binary *binary, uint64_t address);

typedef void name_visitor(const char *name, const struct function *function, void *data);

/* For each name of each function, aliases too. */
void binary_visit_names(struct binary *binary, name_visitor *visit, void *data);

/* The function that other files would reach by that name, or NULL. */
const struct function *binary_function_named(struct binary *binary, const char *name);

/* The file's own function that a PLT stub is named for. NULL if none, or if it is no stub. */
const struct function *binary_function_behind(struct binary *binary, const struct function *stub);
