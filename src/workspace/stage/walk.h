/* A bounded walk over an untrusted tree. */
#pragma once

#include "workspace/stage/handle.h"

struct walk;

/* Called for each entry, with the walk's path set to it. It goes deeper by calling walk_folder. */
typedef int walk_visitor(struct walk *walk, int dir, const char *name, const struct file_state *state, void *context);

struct walk {
    walk_visitor *visit;
    const struct stage *stage;
    uint8_t root;
    /* The tree is the stage's and nothing uses it: what its owner cannot read is made readable, after its mode has been
     * noted. */
    bool may_unlock;
    struct changes *found;
    unsigned depth;
    char path[PATH_MAX + NAME_MAX + 1];
    cordon_error *error;
};

/* A folder that has vanished is an empty one. */
int walk_folder(struct walk *walk, int dir, const char *name, void *context);
/* Whether a folder at `path`, from its root, is too deep, or its path too long, for what it holds to be listed. */
bool walk_is_too_deep(const char *path);
/* A change at the walk's path, which it borrows. */
struct change walk_change(struct walk *walk);
