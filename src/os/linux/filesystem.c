#include "os/filesystem.h"

#include "base/scope.h"
#include "os/file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

int filesystem_open_memory(const char *label, const void *bytes, size_t size)
{
    AUTO_CLOSE int fd = memfd_create(label, MFD_CLOEXEC);
    if (fd < 0 || (size && (write_all(fd, bytes, size) < 0 || lseek(fd, 0, SEEK_SET) < 0)))
        return -1;
    return take_fd(&fd);
}

int filesystem_open_unnamed(int dir, int access, mode_t mode)
{
    return openat(dir, ".", O_TMPFILE | O_CLOEXEC | access, mode);
}

int filesystem_open_path(int dir, const char *name)
{
    return openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
}

int filesystem_exchange(int from_dir, const char *from, int to_dir, const char *to)
{
    return renameat2(from_dir, from, to_dir, to, RENAME_EXCHANGE);
}

int filesystem_rename_no_replace(int from_dir, const char *from, int to_dir, const char *to)
{
    return renameat2(from_dir, from, to_dir, to, RENAME_NOREPLACE);
}

int filesystem_sync(int fd)
{
    return syncfs(fd);
}

int filesystem_kind(int fd)
{
    struct statfs system;
    if (fstatfs(fd, &system) < 0)
        return -1;
    switch (system.f_type) {
    case NFS_SUPER_MAGIC:
    case CIFS_SUPER_MAGIC:
    case SMB2_SUPER_MAGIC:
        return FILESYSTEM_NETWORK;
    case OVERLAYFS_SUPER_MAGIC:
        return FILESYSTEM_OVERLAY;
    case AUTOFS_SUPER_MAGIC:
        return FILESYSTEM_AUTOMOUNT;
    case PIPEFS_MAGIC:
        return FILESYSTEM_PIPES;
    case PROC_SUPER_MAGIC:
        return FILESYSTEM_PROCESSES;
    default:
        return FILESYSTEM_OTHER;
    }
}

bool filesystem_can_map_ids(int fd)
{
    enum { ZFS_SUPER_MAGIC = 0x2fc12fc1 };
    static const uint32_t kinds[] = { EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,    F2FS_SUPER_MAGIC,
                                      TMPFS_MAGIC,      SQUASHFS_MAGIC,  EROFS_SUPER_MAGIC_V1, ZFS_SUPER_MAGIC };
    struct statfs system;
    if (fstatfs(fd, &system) < 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if ((uint32_t)system.f_type == kinds[i])
            return true;
    return false;
}

int filesystem_birth(int dir, const char *path, struct file_birth *birth)
{
    struct statx status;
    int flags = path[0] ? AT_SYMLINK_NOFOLLOW : AT_EMPTY_PATH;
    if (statx(dir, path, flags, STATX_TYPE | STATX_MODE | STATX_INO | STATX_BTIME, &status) < 0)
        return -1;
    *birth = (struct file_birth){ status.stx_ino, status.stx_mode, .has_time = status.stx_mask & STATX_BTIME };
    if (birth->has_time)
        birth->time = (struct timespec){ status.stx_btime.tv_sec, status.stx_btime.tv_nsec };
    return 0;
}
