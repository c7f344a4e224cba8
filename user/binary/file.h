/*
 * An ELF file and its bytes. Every address here is an ELF virtual address. The file may be hostile,
 * and may be truncated while it is open.
 */
#pragma once

#include <libelf.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/error.h"

struct binary;
struct machine;

/* These are quick: functions and debug files are read on first use. */
struct binary *binary_open(const char *path, GError **error);
/*
 * Takes over `fd`. Unless `root` is NULL it is the target's "/", where debug files are also sought.
 */
struct binary *binary_open_fd(int fd, const char *path, const char *root, GError **error);
void binary_free(struct binary *binary);
DEFINE_OWNED(binary, binary_free)

const char *binary_path(const struct binary *binary);
int binary_fd(const struct binary *binary);
Elf *binary_elf(const struct binary *binary);
const struct machine *binary_machine(const struct binary *binary);
uint64_t binary_file_size(const struct binary *binary);

/* Its folder, with links resolved, as seen from inside its sysroot if it has one. */
char *binary_folder(const struct binary *binary);

/* Whether its code was taken out, as by `objcopy --only-keep-debug`. */
bool binary_is_debug_only(const struct binary *binary);

/* Lets a debug-only file list its functions, though their bytes cannot be read. */
void binary_assume_code(struct binary *binary);

/* For executable segments only. */
bool binary_address_to_offset(const struct binary *binary, uint64_t address, uint64_t *offset);

/* From the first executable byte to just after the last. */
void binary_code_range(const struct binary *binary, uint64_t *start, uint64_t *end);

/* NULL unless the file holds all `size` bytes. They stay valid as long as the binary. */
const uint8_t *binary_bytes(struct binary *binary, uint64_t address, uint64_t size);

/* The file's bytes from `address` to the end of its segment, but no more than `limit`. */
const uint8_t *binary_bytes_up_to(struct binary *binary, uint64_t address, uint64_t limit,
				  uint64_t *size);
