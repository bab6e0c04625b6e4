#include "os/overlay.h"

#include "base/path.h"
#include "base/scope.h"
#include "os/filesystem.h"
#include "os/locate.h"

#include <fcntl.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

/* The kernel would mount an overlay on another all the same, and then fail to remove folders. */
bool overlay_can_store_in(int dir)
{
    return filesystem_kind(dir) != FILESYSTEM_OVERLAY && fsetxattr(dir, "user.cordon", "", 0, 0) == 0;
}

bool overlay_lower_has_acl(int fd)
{
    return fgetxattr(fd, "system.posix_acl_access", NULL, 0) > 0;
}

bool overlay_lower_has_mounts(const char *const *folders, size_t count)
{
    char line[2 * PATH_MAX];
    struct mntent mounted;
    bool found = false;
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    while (mounts && !found && getmntent_r(mounts, &mounted, line, sizeof(line)))
        for (size_t i = 0; i < count; i++)
            found |= path_within(mounted.mnt_dir, folders[i]) && strcmp(mounted.mnt_dir, folders[i]) != 0;
    if (mounts)
        endmntent(mounts);
    return found;
}

/* A whiteout is the character device 0:0. */
bool overlay_is_whiteout(int dir, const char *name, mode_t mode)
{
    struct stat status;
    return S_ISCHR(mode) && fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_rdev == 0;
}

/* Returns the attribute's first byte, 0 for an empty one, or -1 for none. */
static int read_mark(int dir, const char *name, mode_t mode, const char *attribute)
{
    char value[256] = "";
    if (!S_ISDIR(mode) && !S_ISREG(mode))
        return -1;
    AUTO_CLOSE int fd = S_ISDIR(mode) ? open_folder(dir, name) : open_regular(dir, name);
    return fd < 0 || fgetxattr(fd, attribute, value, sizeof(value)) < 0 ? -1 : (unsigned char)value[0];
}

bool overlay_is_opaque(int dir, const char *name, mode_t mode)
{
    return read_mark(dir, name, mode, "user.overlay.opaque") == 'y';
}

bool overlay_was_copied_up(int dir, const char *name, mode_t mode)
{
    return read_mark(dir, name, mode, "user.overlay.origin") >= 0;
}
