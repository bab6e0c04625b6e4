/* An engine mounts by path, some time after the plan checked that path, and another sandbox that shares the workspace
 * could swap in a link meanwhile, and swap it out again. So each name on the way to each source is watched from before
 * the check until the mounts are made, and any change to one fails the launch. */
#pragma once

#include "base/json.h"

struct watched_name {
    int watch;
    char *name;
    const char *path;
};

struct sources {
    int changes;
    struct watched_name *names;
    size_t count;
};

/* `checks` is borrowed: a list of {"path", "device", "inode"}, where the inode 0 stands for any file but a link. Call
 * sources_release either way. */
int sources_watch(struct sources *sources, const json_t *checks, cordon_error *error);
int sources_confirm(struct sources *sources, cordon_error *error);
void sources_release(struct sources *sources);
