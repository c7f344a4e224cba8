/*
 * Preloaded, it logs each call that changes a file below FAULT_FOLDER or sends to a server, and
 * spoils the call whose number is FAULT_AT. FAULT is how:
 *   fail    it fails, once           tear    half of the bytes are written, and the process dies
 *   stick   it and all later fail    kill    the process dies once the call has been made
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

enum fate {
	FATE_NONE,
	FATE_FAIL,
	FATE_TEAR,
	FATE_KILL,
};

struct path {
	char text[2 * PATH_MAX];
};

static struct path path_of(int fd, const char *name)
{
	struct path path = {""};
	char link[32];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (*name == '/' || readlink(link, path.text, PATH_MAX) < 0)
		snprintf(path.text, sizeof(path.text), "%s", name);
	else if (*name)
		snprintf(path.text + strlen(path.text), PATH_MAX, "/%s", name);
	return path;
}

static bool is_fault(const char *name)
{
	return strcmp(getenv("FAULT") ?: "", name) == 0;
}

static void log_call(const char *call, const char *path, bool is_spoilt)
{
	char line[sizeof(struct path) + 64];
	int size = snprintf(line, sizeof(line), "%s %s %d\n", call, path, is_spoilt);
	int fd = REAL(open)(getenv("FAULT_LOG"), O_WRONLY | O_APPEND | O_CREAT, 0600);

	if (REAL(write)(fd, line, size) != size)
		abort();
	close(fd);
}

static enum fate count_call(const char *call, const char *path)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static long calls;
	long at = strtol(getenv("FAULT_AT") ?: "0", NULL, 10);

	pthread_mutex_lock(&lock);

	bool is_spoilt = ++calls == at || (calls > at && is_fault("stick"));
	log_call(call, path, is_spoilt);
	pthread_mutex_unlock(&lock);
	if (!is_spoilt)
		return FATE_NONE;
	return is_fault("kill") ? FATE_KILL : is_fault("tear") ? FATE_TEAR : FATE_FAIL;
}

static enum fate fate_of(const char *call, struct path path)
{
	const char *folder = getenv("FAULT_FOLDER");

	return folder && strncmp(path.text, folder, strlen(folder)) == 0
		       ? count_call(call, path.text)
		       : FATE_NONE;
}

/* `torn` is the part of the call that is made under the fault "tear". */
#define SPOIL(what, cause, whole, torn)                                                            \
	({                                                                                         \
		enum fate chosen = (what);                                                         \
		long result = chosen == FATE_FAIL   ? (errno = (cause), -1)                        \
			      : chosen == FATE_TEAR ? (torn)                                       \
						    : (whole);                                     \
		if (chosen == FATE_TEAR || chosen == FATE_KILL)                                    \
			kill(getpid(), SIGKILL);                                                   \
		result;                                                                            \
	})

ssize_t write(int fd, const void *buf, size_t n)
{
	return SPOIL(fate_of("write", path_of(fd, "")), ENOSPC, REAL(write)(fd, buf, n),
		     REAL(write)(fd, buf, n / 2));
}

ssize_t sendfile(int out_fd, int in_fd, off_t *offset, size_t count)
{
	return SPOIL(fate_of("write", path_of(out_fd, "")), ENOSPC,
		     REAL(sendfile)(out_fd, in_fd, offset, count),
		     REAL(sendfile)(out_fd, in_fd, offset, count / 2));
}

static bool is_to_server(int fd)
{
	int domain = AF_UNIX;

	getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof(domain)});
	return domain == AF_INET;
}

ssize_t send(int fd, const void *buf, size_t n, int flags)
{
	return SPOIL(is_to_server(fd) ? count_call("send", "-") : FATE_NONE, ECONNRESET,
		     REAL(send)(fd, buf, n, flags), REAL(send)(fd, buf, n - n / 8, flags));
}

int fsync(int fd)
{
	return SPOIL(fate_of("sync", path_of(fd, "")), EIO, REAL(fsync)(fd), 0);
}

int renameat(int oldfd, const char *old, int newfd, const char *new)
{
	return SPOIL(fate_of("rename", path_of(oldfd, old)), EIO,
		     REAL(renameat)(oldfd, old, newfd, new), 0);
}

int rename(const char *old, const char *new)
{
	return renameat(AT_FDCWD, old, AT_FDCWD, new);
}

int unlinkat(int fd, const char *name, int flag)
{
	return SPOIL(fate_of("remove", path_of(fd, name)), EIO, REAL(unlinkat)(fd, name, flag), 0);
}

int unlink(const char *name)
{
	return unlinkat(AT_FDCWD, name, 0);
}

int mkdir(const char *path, mode_t mode)
{
	return SPOIL(fate_of("mkdir", path_of(AT_FDCWD, path)), ENOSPC, REAL(mkdir)(path, mode), 0);
}

static int open_file(int fd, const char *file, int oflag, va_list more)
{
	mode_t mode = oflag & O_CREAT ? va_arg(more, mode_t) : 0;

	return SPOIL(oflag & O_CREAT ? fate_of("create", path_of(fd, file)) : FATE_NONE, ENOSPC,
		     REAL(openat)(fd, file, oflag, mode), 0);
}

int openat(int fd, const char *file, int oflag, ...)
{
	va_list more;

	va_start(more, oflag);

	int result = open_file(fd, file, oflag, more);
	va_end(more);
	return result;
}

int open(const char *file, int oflag, ...)
{
	va_list more;

	va_start(more, oflag);

	int result = open_file(AT_FDCWD, file, oflag, more);
	va_end(more);
	return result;
}
