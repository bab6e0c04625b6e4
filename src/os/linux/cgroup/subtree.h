/* Operations on one cgroup's folder, in either version, that the keeper and the cleaner share. */
#pragma once

#include "base/list.h"

#include <stdint.h>
#include <sys/types.h>

/* A sandbox's cgroup is named by this and SUBTREE_DIGITS hexadecimal digits, and its keeper holds a lock on the folder
 * for as long as it lives. */
#define SUBTREE_PREFIX "cordon-"
enum { SUBTREE_DIGITS = 16, SUBTREE_NAME_SIZE = sizeof(SUBTREE_PREFIX) + SUBTREE_DIGITS };

/* On cgroup v2, the leaf that Cordon's own processes step into so that the cgroup above may have controllers. */
#define SUBTREE_KEEPER_LEAF "cordon-keeper"

struct pids {
    pid_t *items; /* ascending; 0 for one in another PID namespace */
    size_t count;
};
void pids_free(struct pids *pids);

/* The processes in the cgroup itself. -1 with errno. */
int subtree_list(int dir, struct pids *pids);
/* Sends SIGKILL to all in it and beneath it, and leaves the cgroup fit for more. */
void subtree_kill(int dir);
/* Kills, and removes it with all beneath it. A missing one is success. -1 with errno once the time is up. */
int subtree_remove(const char *path, uint64_t within_ms);
/* Switches the controllers above the leaf at `path` off, moves its processes back up, and removes it. */
void subtree_remove_keeper_leaf(const char *path);

/* -1 with errno. */
int subtree_write_number(int dir, const char *file, uint64_t value);
/* The number after `key` at the start of a line, or the file's first if `key` is NULL; -1 if there is none. */
int64_t subtree_read_number(int dir, const char *file, const char *key);
