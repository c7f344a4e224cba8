#include "cli/kept_binaries.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/access.h"
#include "base/input.h"
#include "base/log.h"
#include "base/units.h"
#include "binary/dwarf/debug_parts.h"
#include "service/store.h"
#include "target/image.h"

/* It is laid out like the store's binaries/, so all the profiles of a folder can share it. */
#define FOLDER "bpfprof-binaries"

static char *folder_beside(const char *path)
{
	g_autofree char *parent = g_path_get_dirname(path);

	return g_build_filename(parent, FOLDER, NULL);
}

/*
 * The user who will probably export the profile: the one who ran sudo, or else the owner of the
 * parent folder.
 */
static uid_t reader_of(const char *path)
{
	g_autofree char *parent = g_path_get_dirname(path);
	struct stat status;
	uid_t uid;

	if (access_sudo_user(&uid))
		return uid;
	return stat(parent, &status) == 0 ? status.st_uid : geteuid();
}

/*
 * Opens the folder, or makes it. It is private because a container's programs may be secret. One
 * that belongs to a third user is refused, as that user could swap the files.
 */
static int open_folder(const char *path, uid_t reader, GError **error)
{
	bool is_new = mkdir(path, S_IRWXU) == 0;
	owned_fd folder =
		is_new || errno == EEXIST ? open(path, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
	struct stat status;

	if (folder < 0 || fstat(folder, &status) != 0) {
		fail(error, "%m");
		return -1;
	}
	if (status.st_uid != geteuid() && status.st_uid != reader) {
		fail(error, "it belongs to another user");
		return -1;
	}
	if (is_new && fchown(folder, reader, -1) != 0)
		log_debug("cannot give away %s: %m", path);
	return g_steal_fd(&folder);
}

/*
 * A container can have a huge sparse file at no cost, and its copy must not fill our disk. A file
 * system that reports no size is assumed to have room.
 */
static bool check_room(int folder, uint64_t size, GError **error)
{
	struct statvfs disk;

	return fstatvfs(folder, &disk) != 0 || disk.f_blocks == 0 ||
	       size <= disk.f_bavail * disk.f_frsize / 2 ||
	       fail(error, "its %s would take over half of the free space", format_size(size).text);
}

static bool copy(int fd, int folder, const char *name, GError **error)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d/%s", folder, name);

	if (access(path, F_OK) == 0)
		return true;

	g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, FALSE, error);
	/* Unlike base/output.h, this follows no link that the folder's owner may put there. */
	return file && check_room(folder, g_mapped_file_get_length(file), error) &&
	       g_file_set_contents_full(path, g_mapped_file_get_contents(file),
					g_mapped_file_get_length(file),
					G_FILE_SET_CONTENTS_CONSISTENT, DEFFILEMODE, error);
}

struct copying {
	int folder;
	GError **error;
};

static void copy_debug_part(const char *name, int fd, const char *path G_GNUC_UNUSED, void *data)
{
	const struct copying *copying = data;

	if (!*copying->error)
		copy(fd, copying->folder, name, copying->error);
}

/* The folder's owner could put a link there, so the subfolder is opened without following one. */
static bool keep(const struct image *image, const char *hash, uid_t reader, int folder,
		 GError **error)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d/%s", folder, hash);
	owned_fd subfolder = open_folder(path, reader, error);

	if (subfolder >= 0 && copy(binary_fd(image->binary), subfolder, image->id, error))
		binary_visit_debug_parts(image->binary, copy_debug_part,
					 &(struct copying){subfolder, error});
	return !*error;
}

/* The image's module, if it is one that exports will need. */
static struct module *needed_module(const struct profile *profile, const struct image *image)
{
	struct module *module = g_hash_table_lookup(profile->modules_by_id, image->id);

	return module && image->binary && (module->is_main || module->symbols->len > 0) ? module
											: NULL;
}

static void add_hash(struct profile *profile, struct module *module, const struct image *image,
		     int parent)
{
	uint64_t size = binary_file_size(image->binary);
	/* A file that is too large to be copied could take minutes to hash. */
	g_autofree char *hash = check_room(parent, size, NULL)
					? input_sha256(binary_fd(image->binary), size)
					: NULL;

	if (!image_has_changed(image))
		profile_add_file_hash(profile, module, hash);
}

void kept_binaries_hash(struct profile *profile, GPtrArray *images, const char *path)
{
	g_autofree char *parent_path = g_path_get_dirname(path);
	owned_fd parent = open(parent_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	g_autoptr(GHashTable) in_containers = g_hash_table_new(g_str_hash, g_str_equal);

	pointers_for_each(const struct image, image, images) {
		if (image->is_in_container)
			g_hash_table_add(in_containers, image->id);
	}
	/* A file of the host is hashed too if it has such an id, to notice that the two differ. */
	pointers_for_each(const struct image, image, images) {
		struct module *module = needed_module(profile, image);

		if (module && g_hash_table_contains(in_containers, image->id))
			add_hash(profile, module, image, parent);
	}
}

static bool check_hash(const struct module *module, const struct image *image, int folder,
		       GError **error)
{
	if (module_is_mixed(module))
		return fail(error, "different files have its build id");
	return module->file_hash || (check_room(folder, binary_file_size(image->binary), error) &&
				     fail(error, "it could not be read"));
}

void kept_binaries_write(const struct profile *profile, GPtrArray *images, const char *path)
{
	g_autofree char *folder_path = folder_beside(path);
	g_autoptr(GError) error = NULL;
	uid_t reader = reader_of(folder_path);
	owned_fd folder = -1;
	struct stat status;
	unsigned count = 0;

	if (strcmp(path, "-") == 0 || lstat(path, &status) != 0 || !S_ISREG(status.st_mode))
		return;
	pointers_for_each(const struct image, image, images) {
		const struct module *module = needed_module(profile, image);

		if (!image->is_in_container || !module || image_has_changed(image))
			continue;
		if ((folder < 0 && (folder = open_folder(folder_path, reader, &error)) < 0) ||
		    !check_hash(module, image, folder, &error) ||
		    !keep(image, module->file_hash, reader, folder, &error)) {
			log_warning(
				"cannot keep a copy of %s in %s: %s; exports will need --binary",
				image->path, folder_path, error->message);
			return;
		}
		count++;
	}
	if (count)
		log_info("kept %u file%s of the container in %s, for exports", count, plural(count),
			 folder_path);
}

/*
 * In a folder that anyone can write to, such as /tmp, another user could put false copies for
 * profiles that have no hashes.
 */
static bool is_trusted(const char *folder)
{
	g_autofree char *parent = g_path_get_dirname(folder);
	struct stat status, above;

	if (lstat(folder, &status) != 0 || stat(parent, &above) != 0)
		return false;
	if (!(above.st_mode & S_IWOTH) || status.st_uid == 0 || status.st_uid == geteuid() ||
	    status.st_uid == reader_of(folder))
		return true;
	log_warning("not using %s, which belongs to another user; name a file in it with --binary",
		    folder);
	return false;
}

void kept_binaries_find_in(struct profile *profile, const char *folder)
{
	pointers_for_each(struct module, module, profile->modules) {
		g_autofree char *path = module->copy_path ? NULL : store_copy_in(folder, module);

		if (path)
			module->copy_path = g_string_chunk_insert(profile->strings, path);
	}
}

void kept_binaries_find(struct profile *profile, char *const *paths)
{
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (; *paths; paths++) {
		g_autofree char *folder = g_file_test(*paths, G_FILE_TEST_IS_DIR)
						  ? g_build_filename(*paths, FOLDER, NULL)
						  : folder_beside(*paths);

		if (g_hash_table_add(seen, g_strdup(folder)) && access(folder, X_OK) == 0 &&
		    is_trusted(folder))
			kept_binaries_find_in(profile, folder);
	}
}
