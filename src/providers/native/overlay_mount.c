#include "providers/native/overlay_mount.h"

#include "base/scope.h"
#include "workspace/stage/stage.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mount.h>

enum { FD_PATH_SIZE = 48 };

static const char *path_through(int fd, const char *rest, char out[FD_PATH_SIZE])
{
    char digits[12];
    char *first = digits + sizeof(digits) - 1;
    *first = '\0';
    do
        *--first = (char)('0' + fd % 10);
    while ((fd /= 10) > 0);
    stpcpy(stpcpy(stpcpy(out, "/proc/self/fd/"), first), rest);
    return out;
}

static int attach(int tree, int target)
{
    return move_mount(tree, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

/* Without "volatile", the unmount would wait for every dirty page of the state folder's whole file system. With
 * "index" off and "userxattr", the kernel lets a lower layer change between two mounts. */
int overlay_mount_create(const char *lowers, const char *upper, const char *work)
{
    AUTO_CLOSE int context = fsopen("overlay", FSOPEN_CLOEXEC);
    if (context < 0 || fsconfig(context, FSCONFIG_SET_STRING, "lowerdir", lowers, 0) < 0 ||
        fsconfig(context, FSCONFIG_SET_STRING, "upperdir", upper, 0) < 0 ||
        fsconfig(context, FSCONFIG_SET_STRING, "workdir", work, 0) < 0 ||
        fsconfig(context, FSCONFIG_SET_FLAG, "userxattr", NULL, 0) < 0 ||
        fsconfig(context, FSCONFIG_SET_FLAG, "volatile", NULL, 0) < 0 ||
        fsconfig(context, FSCONFIG_SET_STRING, "index", "off", 0) < 0 ||
        fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
}

int overlay_mount_create_read_only(const char *lowers)
{
    AUTO_CLOSE int context = fsopen("overlay", FSOPEN_CLOEXEC);
    if (context < 0 || fsconfig(context, FSCONFIG_SET_STRING, "lowerdir", lowers, 0) < 0 ||
        fsconfig(context, FSCONFIG_SET_FLAG, "userxattr", NULL, 0) < 0 ||
        fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_RDONLY);
}

int overlay_mount_attach(int lower, int layer, int target)
{
    char path[FD_PATH_SIZE];
    char upper[FD_PATH_SIZE];
    char work[FD_PATH_SIZE];
    /* Before Linux 6.15 a layer must be attached. The overlay keeps clones of its own. */
    if (attach(layer, target) < 0 || attach(lower, target) < 0)
        return -1;
    AUTO_CLOSE int overlay =
        overlay_mount_create(path_through(lower, "", path), path_through(layer, "/" STAGE_TREE, upper),
                             path_through(layer, "/" STAGE_WORK, work));
    if (overlay < 0 || umount2(path_through(lower, "", path), MNT_DETACH) < 0 ||
        umount2(path_through(layer, "", path), MNT_DETACH) < 0)
        return -1;
    return attach(overlay, target);
}
