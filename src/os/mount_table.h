/* This process's mounts, as the kernel lists them. */
#pragma once

#include "base/buffer.h"

/* A device and a root identify the mounted file alike in every mount namespace. */
struct mount_entry {
    const char *id, *parent_id, *device, *root, *point;
};

struct mount_table {
    struct buffer text;
    struct mount_entry *mounts;
    size_t count;
};

/* Fills a zeroed table. Call mount_table_free either way. */
int mount_table_read(struct mount_table *table, cordon_error *error);
/* The mount that holds the open file `fd`, whose path is `path`. NULL with errno set. */
const struct mount_entry *mount_table_find(const struct mount_table *table, int fd, const char *path);
void mount_table_free(struct mount_table *table);
