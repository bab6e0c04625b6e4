/* Operations on files and file systems that POSIX lacks. These return -1 with errno set. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>
#include <time.h>

/* A file in memory with no name, open for reading and writing at its start. It holds `size` bytes, which may be none.
 * `label` is only for someone who lists the process's descriptors. */
int filesystem_open_memory(const char *label, const void *bytes, size_t size);
/* A file with no name on the file system of `dir`; EOPNOTSUPP where there are none. `access` is O_WRONLY or O_RDWR. */
int filesystem_open_unnamed(int dir, int access, mode_t mode);
/* A descriptor that only names what is there, whatever its type and mode. It follows no link in the last name. */
int filesystem_open_path(int dir, const char *name);

/* Swaps two names that both exist, in one step. Not every file system can. */
int filesystem_exchange(int from_dir, const char *from, int to_dir, const char *to);
/* A rename that is EEXIST if `to` exists. It is EINVAL or ENOSYS where the file system cannot promise that. */
int filesystem_rename_no_replace(int from_dir, const char *from, int to_dir, const char *to);
/* Waits until all that was written to the file system of `fd` is on its disk. */
int filesystem_sync(int fd);

enum filesystem_kind {
    FILESYSTEM_OTHER,
    FILESYSTEM_NETWORK, /* NFS or SMB */
    FILESYSTEM_OVERLAY,
    FILESYSTEM_AUTOMOUNT, /* a look-up in it may mount something */
    FILESYSTEM_PIPES,     /* that of pipes with no name */
    FILESYSTEM_PROCESSES, /* the kernel's view of its processes */
};

/* Returns an enum filesystem_kind. */
int filesystem_kind(int fd);
/* Whether it is of a kind that is kept on this machine and takes id-mapped mounts. */
bool filesystem_can_map_ids(int fd);

/* An inode's number is reused, but not with the same time of birth. */
struct file_birth {
    ino_t inode;
    mode_t mode;
    bool has_time; /* not every file system keeps one, and then `time` is zero */
    struct timespec time;
};

/* Follows no link in the last name. The path "" stands for `dir` itself. */
int filesystem_birth(int dir, const char *path, struct file_birth *birth);
