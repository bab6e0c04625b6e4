/* The cleaner: a small process that outlives an owner which is killed, such as a keeper, and removes what that owner
 * made on the host. It has the owner's privileges, and is out of the sandbox's reach. It sleeps on a socket from the
 * owner, and acts when that socket ends, however it ends. What it misses is left to os/sweep.h.
 *
 * This is the owner's side. The cleaner is started only once there is something to remove. Register a path before
 * making it, so that no moment is uncovered. cleaner_process.h has the cleaner's side, and the ways to fork one. */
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

/* Removed in this order, so that no process is left to write into a tree. A packet on the socket is one of these as a
 * byte, then an absolute path, or for a process a pid_t and a handle. A job's name follows its path's NUL. */
enum leftover {
    LEFTOVER_GUEST,          /* see cleaner_register_guest */
    LEFTOVER_RESOURCE_GROUP, /* see resource_group_remove */
    LEFTOVER_TREE,           /* a file or folder */
    LEFTOVER_KEEPER_GROUP,   /* see resource_group_leave */
    LEFTOVER_HELPER,         /* see cleaner_register_helper */
    LEFTOVER_JOB,            /* see cleaner_register_job */
    LEFTOVER_KINDS,
};

enum { CLEANER_JOB_FOLDER_FD = 3 };

/* Only for a caller that needs the pid before it has anything to register. */
int cleaner_start(struct cleaner *cleaner, cordon_error *error);
int cleaner_register(struct cleaner *cleaner, enum leftover kind, const char *path, cordon_error *error);
/* A guest ends with its channel, unless a command has taken it over. The arguments are those of processes_kill_tree. */
int cleaner_register_guest(struct cleaner *cleaner, int handle, pid_t pid, cordon_error *error);
/* A child that ends the sandbox by itself when the owner has gone, as an engine's helper does. A job waits for it. */
int cleaner_register_helper(struct cleaner *cleaner, pid_t pid, cordon_error *error);
/* The one job (os/helper.h) to run once the sandbox is dead, unless the owner has removed the folder at `path` by then.
 * It gets `path` as its argument, and `folder`, with any lock on it, as CLEANER_JOB_FOLDER_FD. */
int cleaner_register_job(struct cleaner *cleaner, const char *job, const char *path, int folder, cordon_error *error);
/* Lets the cleaner begin on what is left, without waiting for it: its end then overlaps the owner's own last work. */
void cleaner_release(struct cleaner *cleaner);
/* For after the owner has cleaned up itself: the cleaner removes whatever is left, ends and is reaped. */
void cleaner_stop(struct cleaner *cleaner);
/* The same for a cleaner from cleaner_process_fork_sibling, once the process that was to fork it has ended. Closes
 * the owner's end of the socket, which may be -1. */
void cleaner_stop_forked(int *socket);
