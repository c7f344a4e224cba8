#include "base/input.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"

#define CHUNK_SIZE (1 << 16)

GBytes *input_read(const char *path, size_t limit, GError **error)
{
	owned_fd fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0)
		return fail_null(error, "cannot open %s: %m", path);

	g_autoptr(GString) content = g_string_new(NULL);
	while ((size_t)status.st_size <= limit && content->len <= limit) {
		char chunk[CHUNK_SIZE];
		ssize_t length = read(fd, chunk, sizeof(chunk));

		if (length == 0)
			return g_string_free_to_bytes(g_steal_pointer(&content));
		if (length > 0)
			g_string_append_len(content, chunk, length);
		else if (errno != EINTR)
			return fail_null(error, "cannot read %s: %m", path);
	}
	return fail_null(error, "cannot read %s: it is larger than the limit of %zu MiB", path,
			 limit >> 20);
}

char *input_sha256(int fd, size_t size)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);

	for (size_t offset = 0; offset < size;) {
		unsigned char chunk[CHUNK_SIZE];
		ssize_t length = pread(fd, chunk, MIN(sizeof(chunk), size - offset), offset);

		if (length <= 0)
			return NULL;
		g_checksum_update(checksum, chunk, length);
		offset += length;
	}
	return g_strdup(g_checksum_get_string(checksum));
}
