/* Notices when a path comes to lead to another file, even if it is changed back. It is for a launch that hands paths to
 * another program: each name on the way is watched from before the path is checked until it has been used. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <sys/types.h>

struct replacement_watch {
    int changes;
    struct watched_name *names;
    size_t count;
};

/* Call replacement_watch_close either way. */
int replacement_watch_open(struct replacement_watch *watch, cordon_error *error);
/* Refuses a path that has a link in it, or is not that file. The inode 0 stands for any file. `path` is borrowed. */
int replacement_watch_add(struct replacement_watch *watch, const char *path, dev_t device, ino_t inode,
                          cordon_error *error);
/* Refuses if any name on the way to any of the paths has changed. */
int replacement_watch_confirm(struct replacement_watch *watch, cordon_error *error);
void replacement_watch_close(struct replacement_watch *watch);
