/* What a provider tells a snapshot of the folders on this host in which its sandbox's own files lie. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct written_tree {
    char *path; /* inside the sandbox */
    int folder;
    bool is_upper_layer; /* of an overlay, which has the restored snapshot's layers for `path` beneath it */
};

struct written_trees {
    struct written_tree *items;
    size_t count;
    int user_namespace; /* whose accounts own the files; or -1 */
    uid_t uid;          /* who the sandbox's user is on the host */
    gid_t gid;
};

/* Takes `folder`, or reports errno if it is -1. */
int written_trees_add(struct written_trees *trees, const char *path, int folder, bool is_upper_layer,
                      cordon_error *error);
void written_trees_free(struct written_trees *trees);
