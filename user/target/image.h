/* Code that a process has mapped: an ELF file, or all that the process generated itself. */
#pragma once

#include <sys/types.h>

#include "binary/binary.h"

struct image {
	struct binary *binary; /* NULL for generated code. */
	char *id;
	char *path;
	/* For generated code: the process's "/", and the pid in the name of its perf map file. */
	int root;
	pid_t inner_pid;
	uid_t owner;
	char *cache_key;
	char *inode_key; /* Equal for one file in any overlay mount. NULL if there is no file. */
	bool is_in_container; /* Its path leads to it only in another root. */
};

/*
 * The file behind a mapping, even if it is deleted or in another mount namespace. Each file is
 * opened once, however many processes map it. NULL if it is no ELF file of this machine, or is
 * gone.
 */
struct image *image_of_mapping(pid_t thread, uint64_t start, uint64_t end, const char *path);
struct image *image_of_executable(pid_t pid);
struct image *image_of_vdso(void);
struct image *image_of_generated_code(pid_t pid, pid_t thread);

/* Whether its file has been written over since it was opened. */
bool image_has_changed(const struct image *image);

struct image *image_ref(struct image *image);
void image_unref(struct image *image);
DEFINE_OWNED(image, image_unref)

/* What to subtract from an address in a mapping of this file, to get the ELF address. */
bool image_bias(const struct image *image, uint64_t start, uint64_t end, uint64_t offset,
		bool is_executable, uint64_t *bias);
