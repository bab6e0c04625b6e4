/* A plan's view, as parts of one volume that the kubelet mounts over the image. */
#pragma once

#include "protocol/file_api.h"
#include "workspace/stage/stage.h"

enum volume_mount_kind {
    VOLUME_MOUNT_FOLDER, /* an empty one */
    VOLUME_MOUNT_FILE,
    VOLUME_MOUNT_TREE,
    VOLUME_MOUNT_READ_ONLY, /* a read-only part of an earlier tree */
};

struct volume_mount {
    enum volume_mount_kind kind;
    char *path;  /* in the sandbox */
    char *place; /* in the volume */
    mode_t mode;
    bool read_only;
    char *contents;            /* of a file */
    const struct entry *entry; /* of a tree */
};

/* Zeroed but for the first group. */
struct volume_mounts {
    const struct plan *plan;
    const struct stage *stage, *grants; /* the instance's */
    uid_t uid;
    gid_t gid;
    const char *user;

    char home[PATH_MAX]; /* from image_system_home */
    struct volume_mount *items;
    size_t count;
};

/* Call volume_mounts_free either way. */
int volume_mounts_make(struct volume_mounts *mounts, cordon_error *error);
/* Gives the loader all its requests, and waits until it has carried them out. */
int volume_mounts_load(const struct volume_mounts *mounts, struct files_link *loader, cordon_error *error);
/* Where the tree that is mounted on `path` lies in the volume, or NULL. */
const char *volume_mounts_place_of(const struct volume_mounts *mounts, const char *path);
void volume_mounts_free(struct volume_mounts *mounts);

/* The kubelet mounts a writable file of the node's for a container's termination message. It goes where no command can
 * reach. */
#define CLOSED_FOLDER "closed"
#define CLOSED_LOG CLOSED_FOLDER "/log"
