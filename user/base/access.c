#include "base/access.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/cleanup.h"

#define ACL_ATTRIBUTE "system.posix_acl_access"

/*
 * A file with an ACL keeps the ACL's mask in its group bits. Copying the mode without the ACL would
 * give those rights to the whole group.
 */
static bool copy_acl(int fd, int old)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", old);
	g_autofree char *acl = g_malloc(XATTR_SIZE_MAX);
	ssize_t size = getxattr(path, ACL_ATTRIBUTE, acl, XATTR_SIZE_MAX);

	if (size > 0)
		return fsetxattr(fd, ACL_ATTRIBUTE, acl, size, 0) == 0;
	/* The new file may have inherited an ACL from its folder. */
	fremovexattr(fd, ACL_ATTRIBUTE);
	return true;
}

/* Failure is fine on a file system such as FAT, which has one mode for all files. */
static bool set_mode(int fd, mode_t mode)
{
	return fchmod(fd, mode) == 0 || errno == EPERM || errno == EOPNOTSUPP;
}

static bool copy_access(int fd, int old, const struct stat *status)
{
	mode_t mode = status->st_mode & ALLPERMS;
	bool has_group = fchown(fd, -1, status->st_gid) == 0;

	/*
	 * If the group or the ACL cannot be kept, the new group gets only the rights that all users
	 * had.
	 */
	if (!has_group || !copy_acl(fd, old))
		mode &= ~(S_ISGID | S_IRWXG) | (mode & S_IRWXO) << 3;
	if (fchown(fd, status->st_uid, -1) != 0)
		mode &= ~S_ISUID;
	return set_mode(fd, mode);
}

bool access_sudo_user(uid_t *user)
{
	guint64 number;

	if (!g_ascii_string_to_unsigned(g_getenv("SUDO_UID") ?: "", 10, 0, G_MAXINT, &number, NULL))
		return false;
	*user = number;
	return true;
}

bool access_is_other_user(uid_t user)
{
	uid_t caller;

	return user != 0 && user != geteuid() && !(access_sudo_user(&caller) && user == caller);
}

/*
 * Whether another user has put the file in a shared folder such as /tmp. The kernel's
 * fs.protected_regular applies the same rule to open().
 */
static bool is_planted(int directory, const struct stat *file)
{
	struct stat folder;

	return access_is_other_user(file->st_uid) && fstat(directory, &folder) == 0 &&
	       (folder.st_mode & S_ISVTX) && (folder.st_mode & (S_IWGRP | S_IWOTH)) &&
	       folder.st_uid != file->st_uid;
}

bool access_inherit(int fd, int directory, const char *name)
{
	owned_fd old = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (old < 0)
		return errno == ENOENT;
	if (fstat(old, &status) != 0)
		return false;
	if (!S_ISLNK(status.st_mode) && !is_planted(directory, &status))
		return copy_access(fd, old, &status);
	/*
	 * Anyone can put a file in /tmp, or a link to a set-id or world-writable file, so only the
	 * harmless bits of its mode are copied.
	 */
	return fstatat(directory, name, &status, 0) != 0 ||
	       set_mode(fd, status.st_mode & ACCESSPERMS & ~(S_IWGRP | S_IWOTH));
}
