#include "providers/native/tmpfs.h"

#include "base/scope.h"
#include "base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mount.h>
#include <sys/stat.h>

/* A file with any contents takes a page. The spare inodes are for the mount points within a very small size. */
enum { BYTES_PER_INODE = 4096, SPARE_INODES = 1024 };

void tmpfs_prepare(struct tmpfs *tmpfs, uint64_t size_bytes)
{
    text_print(tmpfs->size, sizeof(tmpfs->size), "%" PRIu64, size_bytes);
    text_print(tmpfs->inodes, sizeof(tmpfs->inodes), "%" PRIu64, size_bytes / BYTES_PER_INODE + SPARE_INODES);
    tmpfs->fd = -1;
}

/* Before Linux 6.15 only an attached mount can be cloned. Within the old root, it goes when that does. It must not lie
 * on top of it, or it would be detached in the old root's place. A snapshot relies on every access being
 * noted: see workspace/snapshot/stamps.h. */
int tmpfs_mount(struct tmpfs *tmpfs)
{
    AUTO_CLOSE int context = fsopen("tmpfs", FSOPEN_CLOEXEC);
    if (context < 0 || fsconfig(context, FSCONFIG_SET_STRING, "size", tmpfs->size, 0) < 0 ||
        fsconfig(context, FSCONFIG_SET_STRING, "nr_inodes", tmpfs->inodes, 0) < 0 ||
        fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0 ||
        (tmpfs->fd = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)) < 0)
        return -1;
    return move_mount(tmpfs->fd, "", AT_FDCWD, "/dev", MOVE_MOUNT_F_EMPTY_PATH);
}

int tmpfs_new_folder(const struct tmpfs *tmpfs, size_t number, mode_t mode)
{
    char digits[DECIMAL_SIZE];
    const char *name = text_decimal(number, digits);
    return mkdirat(tmpfs->fd, name, mode) < 0 ? -1 : open_tree(tmpfs->fd, name, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
}
