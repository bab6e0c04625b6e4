/* The cleaner's own side: see cleaner.h. Besides being started as a job, it can be forked for one tree, which spares
 * the start of a program. The process that forks it must have a single thread. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

/* Forks the cleaner of the caller's parent, which holds the other end of `socket` (SOCK_SEQPACKET) and ends it with
 * cleaner_stop_forked. A guest does this before it raises its walls. The caller's stdio is /dev/null. `tree` need not
 * exist yet. Closes `socket`. -1 with errno. */
int cleaner_process_fork_sibling(int socket, const char *tree);

/* A tree that may be needed for longer than its maker lives. */
struct shared_tree {
    const char *path;
    int folder;                  /* the tree's top. The cleaner keeps it open, and so keeps any lock on it. */
    const char *user_lock;       /* a folder that is locked by the tree's later user, if it exists by the maker's end */
    bool (*is_kept)(int folder); /* asked in the cleaner, once both have ended */
};

/* Forks a cleaner that removes the tree once this process has ended and the lock is free. */
int cleaner_process_fork(const struct shared_tree *tree, cordon_error *error);
