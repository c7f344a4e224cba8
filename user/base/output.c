#include "base/output.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/access.h"
#include "base/compress.h"

struct output {
	char *path;
	int directory; /* It is held open, so that nobody can replace it with a link meanwhile. */
	int in_place;  /* For a pipe or a device, this is open in place of `directory`. */
	mode_t mode;
	char *staged; /* The name of the temporary file that has the new content, or NULL. */
};

static bool write_all(int fd, const char *data, size_t size)
{
	while (size > 0) {
		ssize_t written = write(fd, data, size);

		if (written < 0 && errno == EINTR)
			continue;
		if (written < 0)
			return false;
		data += written;
		size -= written;
	}
	return true;
}

static int create_temporary(const struct output *output, mode_t mode, char **name)
{
	*name = g_strdup_printf(".bpfprof-%08x%08x.tmp", g_random_int(), g_random_int());
	return openat(output->directory, *name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

static bool cannot_write(const struct output *output, GError **error)
{
	return fail(error, "cannot write %s: %m; choose another output path", output->path);
}

/*
 * Links are checked here, because whoever controls the folder could point one at a device and have
 * root write to it.
 */
static bool open_stream(struct output *output, GError **error)
{
	struct stat status;

	if (lstat(output->path, &status) != 0)
		return cannot_write(output, error);

	bool is_link = S_ISLNK(status.st_mode);
	if (is_link && access_is_other_user(status.st_uid))
		return fail(error,
			    "%s is another user's link, and not to a regular file; choose "
			    "another output path",
			    output->path);
	output->in_place =
		open(output->path, O_WRONLY | O_CLOEXEC | O_NOCTTY | (is_link ? 0 : O_NOFOLLOW));
	return output->in_place >= 0 || cannot_write(output, error);
}

static bool open_destination(struct output *output, GError **error)
{
	g_autofree char *directory = g_path_get_dirname(output->path);
	g_autofree char *trial_name = NULL;
	struct stat status;
	bool exists = stat(output->path, &status) == 0;

	if (strcmp(output->path, "-") == 0) {
		output->in_place = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
		return output->in_place >= 0 || cannot_write(output, error);
	}
	if (!exists && (errno != ENOENT || !*output->path))
		return cannot_write(output, error);
	if (exists && S_ISBLK(status.st_mode))
		return fail(error, "%s is a disk; choose another output path", output->path);
	if (exists && !S_ISREG(status.st_mode))
		return open_stream(output, error);
	output->directory = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (output->directory < 0)
		return cannot_write(output, error);

	owned_fd trial = create_temporary(output, 0, &trial_name);
	return (trial >= 0 && unlinkat(output->directory, trial_name, 0) == 0) ||
	       cannot_write(output, error);
}

static enum output_kind kind_at(const char *path)
{
	owned_fd fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	uint32_t magic;

	if (fd < 0 || read(fd, &magic, sizeof(magic)) != sizeof(magic))
		return OUTPUT_EXPORT;
	if (memcmp(&magic, ELFMAG, SELFMAG) == 0)
		return OUTPUT_PROGRAM;
	return magic == ZSTD_MAGICNUMBER && !g_str_has_suffix(path, ".zst") ? OUTPUT_PROFILE
									    : OUTPUT_EXPORT;
}

struct output *output_open(const char *path, enum output_kind kind, GError **error)
{
	owned(output) output = g_new(struct output, 1);

	/* Renaming over /dev/stdout would replace the link itself. */
	if (strcmp(path, "/dev/stdout") == 0)
		path = "-";
	*output = (struct output){.path = g_strdup(path),
				  .directory = -1,
				  .in_place = -1,
				  .mode = kind == OUTPUT_PROGRAM ? 0777 : 0666};
	if (!open_destination(output, error))
		return NULL;

	enum output_kind old = output->in_place < 0 ? kind_at(path) : OUTPUT_EXPORT;
	if (old != OUTPUT_EXPORT && old != kind)
		return fail_null(error,
				 "%s is a %s, which would be lost; choose another output path",
				 path, old == OUTPUT_PROGRAM ? "program" : "profile");
	return g_steal_pointer(&output);
}

/*
 * An empty file, such as one from mktemp, only reserves the name, so its mode must not make a
 * program unexecutable.
 */
static bool take_over_access(const struct output *output, int fd, const char *name,
			     const struct stat *old)
{
	struct stat status;

	if (!access_inherit(fd, output->directory, name))
		return false;
	return old->st_size > 0 || !(output->mode & S_IXUSR) ||
	       (fstat(fd, &status) == 0 && fchmod(fd, status.st_mode | S_IXUSR) == 0);
}

static void discard_staged(struct output *output)
{
	int cause = errno;

	if (output->staged)
		unlinkat(output->directory, output->staged, 0);
	g_clear_pointer(&output->staged, g_free);
	errno = cause;
}

static bool stage_file(struct output *output, const void *data, size_t size)
{
	g_autofree char *name = g_path_get_basename(output->path);
	g_autofree char *temporary = NULL;
	struct stat old;
	bool exists = fstatat(output->directory, name, &old, 0) == 0;
	/*
	 * If it replaces a file, it is private from the start. Anyone who opened it before its mode
	 * was narrowed could go on reading it.
	 */
	owned_fd fd =
		create_temporary(output, output->mode & (exists ? S_IRWXU : ALLPERMS), &temporary);

	if (fd < 0)
		return false;
	output->staged = g_steal_pointer(&temporary);
	return write_all(fd, data, size) && (!exists || take_over_access(output, fd, name, &old)) &&
	       fsync(fd) == 0;
}

static bool give_up(struct output *output, GError **error)
{
	discard_staged(output);
	return fail(error, "cannot write %s: %m", output->path);
}

bool output_stage(struct output *output, const void *data, size_t size, GError **error)
{
	bool written = output_is_stream(output) ? write_all(output->in_place, data, size)
						: stage_file(output, data, size);

	return written || give_up(output, error);
}

bool output_publish(struct output *output, GError **error)
{
	g_autofree char *name = g_path_get_basename(output->path);

	if (output_is_stream(output))
		return true;
	if (renameat(output->directory, output->staged, output->directory, name) != 0)
		return give_up(output, error);
	g_clear_pointer(&output->staged, g_free);
	return fsync(output->directory) == 0 || errno == EINVAL || give_up(output, error);
}

bool output_commit_raw(struct output *output, const void *data, size_t size, GError **error)
{
	return output_stage(output, data, size, error) && output_publish(output, error);
}

bool output_commit(struct output *output, const void *data, size_t size, GError **error)
{
	if (!g_str_has_suffix(output->path, ".zst"))
		return output_commit_raw(output, data, size, error);

	g_autoptr(GBytes) frame = compress_bytes(data, size, COMPRESS_WELL);
	return output_commit_raw(output, g_bytes_get_data(frame, NULL), g_bytes_get_size(frame),
				 error);
}

bool output_is_stream(const struct output *output)
{
	return output->in_place >= 0;
}

bool output_is_terminal(const struct output *output)
{
	return output_is_stream(output) && isatty(output->in_place);
}

void output_free(struct output *output)
{
	discard_staged(output);
	close_fd(&output->directory);
	close_fd(&output->in_place);
	g_free(output->path);
	g_free(output);
}
