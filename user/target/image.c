#include "target/image.h"

#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/log.h"
#include "machine/machine.h"
#include "target/process.h"

#define VDSO_NAME "[vdso]"

/* Maps a cache key to its image, without holding a reference. */
static GHashTable *open_images;

static struct image *find_open(const char *key)
{
	struct image *image = open_images ? g_hash_table_lookup(open_images, key) : NULL;

	return image ? image_ref(image) : NULL;
}

static struct image *open_image(int fd, const char *key, const char *path, const char *root)
{
	g_autoptr(GError) error = NULL;
	struct binary *binary = fd < 0 ? NULL : binary_open_fd(fd, path, root, &error);

	if (!binary) {
		log_debug("%s: %s", path, error ? error->message : g_strerror(errno));
		return NULL;
	}

	/* An emulator maps the programs of another machine, which this CPU never runs. */
	if (binary_machine(binary) != host_machine) {
		binary_free(binary);
		return NULL;
	}

	struct image *image = g_rc_box_new(struct image);
	*image = (struct image){
		.binary = binary,
		.id = g_strdup(binary_id(binary)),
		.path = g_strdup(path),
		.root = -1,
		.cache_key = g_strdup(key),
	};
	if (!open_images)
		open_images = g_hash_table_new(g_str_hash, g_str_equal);
	g_hash_table_insert(open_images, image->cache_key, image);
	return image;
}

static char *key_of_file(const struct stat *status)
{
	return g_strdup_printf("%lx:%lx:%lx:%lx.%lx", status->st_dev, status->st_ino,
			       status->st_size, status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
}

bool image_has_changed(const struct image *image)
{
	struct stat status;

	if (*image->path != '/')
		return false;

	g_autofree char *key =
		fstat(binary_fd(image->binary), &status) == 0 ? key_of_file(&status) : NULL;
	return g_strcmp0(key, image->cache_key) != 0;
}

static bool is_same_file(const char *path, const struct stat *file)
{
	struct stat status;

	return stat(path, &status) == 0 && status.st_dev == file->st_dev &&
	       status.st_ino == file->st_ino;
}

static struct image *image_of_link(pid_t thread, const char *link, const char *path)
{
	/*
	 * O_PATH lets us check that it is a regular file first, since opening a device could have
	 * effects.
	 */
	owned_fd pinned = open(link, O_PATH | O_CLOEXEC);
	struct stat status;

	if (pinned < 0 || fstat(pinned, &status) != 0 || !S_ISREG(status.st_mode))
		return NULL;

	g_autofree char *key = key_of_file(&status);
	struct image *image = find_open(key);
	if (image)
		return image;

	g_autofree char *reopened = g_strdup_printf("/proc/self/fd/%d", pinned);
	g_autofree char *root = g_strdup_printf("/proc/%d/root", thread);
	g_autofree char *name = g_strdup(path);
	if (status.st_nlink == 0 && g_str_has_suffix(name, DELETED_SUFFIX))
		name[strlen(name) - strlen(DELETED_SUFFIX)] = '\0';

	struct stat top;
	bool has_other_root = stat(root, &top) == 0 && !is_same_file("/", &top);
	image = open_image(open(reopened, O_RDONLY | O_CLOEXEC), key, name, root);
	if (!image)
		return NULL;
	image->is_in_container = has_other_root && !is_same_file(name, &status);
	image->inode_key =
		g_strdup_printf("%s:%lx:%lx:%lx.%lx", image->id, status.st_ino, status.st_size,
				status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
	return image;
}

struct image *image_of_mapping(pid_t thread, uint64_t start, uint64_t end, const char *path)
{
	g_autofree char *link =
		g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, thread, start, end);

	return image_of_link(thread, link, path);
}

struct image *image_of_executable(pid_t pid)
{
	pid_t thread = process_live_thread(pid);
	g_autofree char *link = process_executable_link(pid);
	g_autofree char *path = g_file_read_link(link, NULL);

	return path ? image_of_link(thread, link, path) : NULL;
}

/* Reads our own vDSO, which is the same as that of every 64-bit process. */
struct image *image_of_vdso(void)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	struct image *image = find_open(VDSO_NAME);

	if (image || !header)
		return image;

	ssize_t size = header->e_shoff + header->e_shnum * header->e_shentsize;
	owned_fd fd = memfd_create("vdso", MFD_CLOEXEC);
	if (write(fd, header, size) != size)
		return NULL;
	return open_image(g_steal_fd(&fd), VDSO_NAME, VDSO_NAME, NULL);
}

struct image *image_of_generated_code(pid_t pid, pid_t thread)
{
	g_autofree char *folder = g_strdup_printf("/proc/%d", thread);
	g_autofree char *root = g_strconcat(folder, "/root", NULL);
	struct image *image = g_rc_box_new(struct image);
	struct stat status;

	*image = (struct image){
		.id = g_strdup_printf("jit-%08x%08x", g_random_int(), g_random_int()),
		.path = g_strdup("[jit]"),
		.root = open(root, O_PATH | O_CLOEXEC),
		.inner_pid = process_inner_pid(pid),
		.owner = stat(folder, &status) == 0 ? status.st_uid : 0,
	};
	return image;
}

struct image *image_ref(struct image *image)
{
	return g_rc_box_acquire(image);
}

static void image_clear(void *data)
{
	struct image *image = data;

	if (image->cache_key)
		g_hash_table_remove(open_images, image->cache_key);
	g_clear_pointer(&image->binary, binary_free);
	close_fd(&image->root);
	g_free(image->cache_key);
	g_free(image->inode_key);
	g_free(image->id);
	g_free(image->path);
}

void image_unref(struct image *image)
{
	g_rc_box_release_full(image, image_clear);
}

/* Segments can share a page of the file, so the one with most bytes in the mapping decides. */
bool image_bias(const struct image *image, uint64_t start, uint64_t end, uint64_t offset,
		bool is_executable, uint64_t *bias)
{
	Elf *elf = binary_elf(image->binary);
	uint64_t best_overlap = 0;
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		uint64_t overlap = saturating_subtract(
			MIN(offset + (end - start), segment.p_offset + segment.p_filesz),
			MAX(offset, segment.p_offset));

		if (segment.p_type != PT_LOAD || !!(segment.p_flags & PF_X) != is_executable ||
		    overlap <= best_overlap)
			continue;
		best_overlap = overlap;
		*bias = start - offset + segment.p_offset - segment.p_vaddr;
	}
	return best_overlap > 0;
}
