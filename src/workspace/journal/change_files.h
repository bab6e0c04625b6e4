/* Reaching the files behind a change, on the host and in the staged tree. No link is ever followed. */
#pragma once

#include "os/file_writers.h"
#include "os/locate.h"
#include "workspace/journal/changes.h"

/* A folder of the host's, and the tree that holds what is staged for it. A change's `root` is an index into an array of
 * these. */
struct change_root {
    char *path; /* absolute; a journal uses it in messages only */
    int host;
    /* The tree is opened at each use, since it may be missing at first and be replaced later. */
    int staged_dir; /* borrowed */
    char staged_name[16];
};

/* These return -1 with errno set. */
int change_locate_staged(const struct change_root *roots, const struct change *change, struct location *location);
int change_locate_host(const struct change_root *roots, const struct change *change, struct location *location);
/* These open a regular file, or else a folder. */
int change_open_staged(const struct change_root *roots, const struct change *change);
int change_open_host(const struct change_root *roots, const struct change *change);

/* Whether a program has the host's file open for writing, or locked. */
bool change_host_is_in_use(const struct change_root *roots, const struct change *change, struct file_writers *writers);
