/* One tmpfs for all of a native sandbox's private folders, so that one size and one count of inodes bound them all. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct tmpfs {
    char size[24], inodes[24];
    int fd;
};

/* Runs in the keeper. The caller closes `fd`. */
void tmpfs_prepare(struct tmpfs *tmpfs, uint64_t size_bytes);

/* The rest runs in the builder: it allocates nothing, and fails with -1 and errno. */

/* Covers the host's /dev, so it comes after the sources have been opened. */
int tmpfs_mount(struct tmpfs *tmpfs);
/* Returns a detached mount of a new folder. No two may have one `number`. */
int tmpfs_new_folder(const struct tmpfs *tmpfs, size_t number, mode_t mode);
