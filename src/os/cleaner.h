/* A small process that outlives a keeper which is killed, and removes what that keeper made on the host. It is started
 * only once there is something to remove. Entrust a thing before making it, so that no moment is uncovered. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

#define CLEANER_JOB "cordon-cleaner"

/* Zeroed has no process yet. */
struct cleaner {
    pid_t pid;
    int fd;
};

/* Removed in this order, so that no process is left to write into a tree. */
enum leftover {
    LEFTOVER_GUEST,   /* see cleaner_register_guest */
    LEFTOVER_CGROUP,  /* its processes are killed, and it is removed with the cgroups beneath it */
    LEFTOVER_TREE,    /* a file or folder */
    LEFTOVER_SHELTER, /* see SUBTREE_SHELTER */
};

/* The cleaner reads packets here: a byte of enum leftover, then an absolute path, or for a guest a pid_t and a pidfd.
 * Their end is its cue. */
enum { CLEANER_FD = 3 };

/* Only for a caller that needs the pid before it has anything to entrust. */
int cleaner_start(struct cleaner *cleaner, cordon_error *error);
int cleaner_register(struct cleaner *cleaner, enum leftover kind, const char *path, cordon_error *error);
/* A guest ends with its channel, unless it has been taken over. The arguments are those of guest_end. */
int cleaner_register_guest(struct cleaner *cleaner, int pidfd, pid_t pid, cordon_error *error);
/* Lets the cleaner begin on what is left, without waiting for it: its end then overlaps the keeper's own last work. */
void cleaner_release(struct cleaner *cleaner);
/* For after the keeper has cleaned up itself: the cleaner removes whatever is left, ends and is reaped. */
void cleaner_stop(struct cleaner *cleaner);
