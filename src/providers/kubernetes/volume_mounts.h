/* A plan's view, as parts of one volume that the kubelet mounts over the image. */
#pragma once

#include "protocol/file_api.h"
#include "workspace/stage/stage.h"

enum fitting_kind {
    FITTING_FOLDER, /* an empty one */
    FITTING_FILE,
    FITTING_TREE,
    FITTING_SEAL, /* a read-only part of an earlier tree */
};

struct fitting {
    enum fitting_kind kind;
    char *path;  /* in the sandbox */
    char *place; /* in the volume */
    mode_t mode;
    bool read_only;
    char *contents;            /* of a file */
    const struct entry *entry; /* of a tree */
};

/* Zeroed but for the first group. */
struct fittings {
    const struct plan *plan;
    const struct stage *stage, *grants; /* the instance's */
    uid_t uid;
    gid_t gid;
    const char *user;

    char home[PATH_MAX]; /* with its links resolved, as none can be made in the image */
    struct fitting *items;
    size_t count;
};

/* Call fittings_free either way. */
int fittings_make(struct fittings *fittings, cordon_error *error);
/* Gives the loader all its orders, and waits until it has carried them out. */
int fittings_load(const struct fittings *fittings, struct files_link *loader, cordon_error *error);
/* Where the tree that is mounted on `path` lies in the volume, or NULL. */
const char *fittings_place_of(const struct fittings *fittings, const char *path);
void fittings_free(struct fittings *fittings);

/* The kubelet mounts a writable file of the node's for a container's last words. It goes where no command can reach. */
#define CLOSED_FOLDER "closed"
#define CLOSED_LOG CLOSED_FOLDER "/log"
