/* A path that a Compose file names, looked up as the sandbox would see it. So a service gets no more of the workspace
 * than a command does. */
#pragma once

#include "base/buffer.h"
#include "plan/plan.h"

struct workspace_path {
    char path[PATH_MAX];   /* in the sandbox's view, with no link on the way */
    char source[PATH_MAX]; /* the host's file behind it, which need not exist */
    bool writable;
};

/* Refuses a path that leads out of the workspace, or to something hidden. A relative one starts from `base`. */
int workspace_path_resolve(const struct plan *plan, const char *base, const char *path, struct workspace_path *resolved,
                           cordon_error *error);
/* Appends a regular file. One that is missing is CORDON_ERROR_NOT_FOUND. */
int workspace_path_read(const struct workspace_path *resolved, struct buffer *bytes, cordon_error *error);

/* These open a `source`. They follow no link, and return -1 with errno set. */
int workspace_path_open_folder(const char *path);
int workspace_path_open_path_only(const char *path);
