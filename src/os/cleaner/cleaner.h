/* A small process that outlives a keeper which is killed, and removes what that keeper made on the host. It is started
 * only once there is something to remove. Entrust a thing before making it, so that no moment is uncovered. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

#define JANITOR_PROGRAM "cordon-janitor"

/* Zeroed has no process yet. */
struct janitor {
    pid_t pid;
    int fd;
};

/* Removed in this order, so that no process is left to write into a tree. */
enum litter {
    LITTER_GUEST,   /* see janitor_entrust_guest */
    LITTER_CGROUP,  /* its processes are killed, and it is removed with the cgroups beneath it */
    LITTER_TREE,    /* a file or folder */
    LITTER_SHELTER, /* see SUBTREE_SHELTER */
};

/* The janitor reads packets here: a byte of enum litter, then an absolute path, or for a guest a pid_t and a pidfd.
 * Their end is its cue. */
enum { JANITOR_FD = 3 };

/* Only for a caller that needs the pid before it has anything to entrust. */
int janitor_start(struct janitor *janitor, cordon_error *error);
int janitor_entrust(struct janitor *janitor, enum litter kind, const char *path, cordon_error *error);
/* A guest ends with its channel, unless it has been taken over. The arguments are those of guest_end. */
int janitor_entrust_guest(struct janitor *janitor, int pidfd, pid_t pid, cordon_error *error);
/* Lets the janitor begin on what is left, without waiting for it: its end then overlaps the keeper's own last work. */
void janitor_release(struct janitor *janitor);
/* For after the keeper has cleaned up itself: the janitor removes whatever is left, ends and is reaped. */
void janitor_dismiss(struct janitor *janitor);
