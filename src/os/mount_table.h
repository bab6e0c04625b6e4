/* This process's mounts, as the kernel lists them. */
#pragma once

#include "base/buffer.h"

/* A device and a root say which file is mounted in the same words in every namespace. */
struct mounted {
    const char *id, *parent_id, *device, *root, *point;
};

struct mount_table {
    struct buffer text;
    struct mounted *mounts;
    size_t count;
};

/* Fills a zeroed table. Call mount_table_free either way. */
int mount_table_read(struct mount_table *table, cordon_error *error);
void mount_table_free(struct mount_table *table);
