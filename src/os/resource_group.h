/* Limits and meters on a process tree. On Linux a group is a cgroup: see linux/cgroup/cgroup.c.
 *
 * The keeper makes the group. The guest stays outside it, so that it survives the limits; a command joins through
 * descriptors that the keeper opened. */
#pragma once

#include "base/error.h"
#include "os/limits.h"
#include "os/usage.h"

#include <stdbool.h>
#include <sys/types.h>

enum resource_group_feature {
    RESOURCE_MEMORY = 1 << 0, /* the limit, swap included, with the peak and the out-of-memory kills */
    RESOURCE_CPUS = 1 << 1,
    RESOURCE_PIDS = 1 << 2,
    RESOURCE_CPU_TIME = 1 << 3, /* the meter */
    RESOURCE_KILL = 1 << 4,     /* any group at all, to tell processes apart and end them */
};

enum { RESOURCE_GROUP_MAX_JOIN_FDS = 6 };

struct cleaner;
struct resource_group;

struct resource_group_request {
    const struct limits *limits;
    unsigned needed;   /* worth a slow way, such as asking systemd for a scope */
    unsigned optional; /* taken only where they come cheaply */
    pid_t guest_pid;   /* a process of ours, which a scope is made around */
    struct cleaner *cleaner;
};

/* The features that resource_group_create can be expected to give. Creates nothing. `gap` gets static text with the
 * cause and the smallest remedy for the rest, or NULL. */
unsigned resource_group_probe(const char **gap);

/* Makes what it can of the request, with the limits applied. A lack of features is no failure: the caller must compare
 * resource_group_features with what it needs, and resource_group_gap says why any is missing. */
struct resource_group *resource_group_create(const struct resource_group_request *request, cordon_error *error);
unsigned resource_group_features(const struct resource_group *group);
const char *resource_group_gap(const struct resource_group *group);
/* The mechanism, for a report: "cgroup v1", "cgroup v2 in a systemd scope" and so on. */
const char *resource_group_kind(const struct resource_group *group);

/* For one command of a long-lived sandbox: under the parent's limits, with meters of its own. A parent that has
 * children is never joined itself. */
struct resource_group *resource_group_create_child(struct resource_group *parent, cordon_error *error);

/* For looking at a group that a container engine made: that of `pid`, if its name has `name_part` in it. Its features
 * may be none. resource_group_kill leaves it alone, and resource_group_destroy only frees the handle. */
struct resource_group *resource_group_observe(pid_t pid, const char *name_part, cordon_error *error);
/* Sets memory_bytes, milli_cpus and pids to what the kernel holds, or 0 for no limit. Memory that can overflow into
 * swap has none. */
void resource_group_read_limits(const struct resource_group *group, struct limits *limits);

/* For a helper that is to read the CPU time and to kill. Returns a descriptor that stays the group's, or -1 if the
 * group lacks RESOURCE_CPU_TIME. The helper gives it and `format` to resource_group_import. */
int resource_group_export(const struct resource_group *group, unsigned *format);
/* Takes the descriptor. resource_group_destroy only frees the handle. */
struct resource_group *resource_group_import(int fd, unsigned format, cordon_error *error);

/* Returns how many descriptors it opened for the caller. */
int resource_group_open_join_fds(const struct resource_group *group, int fds[RESOURCE_GROUP_MAX_JOIN_FDS],
                                 cordon_error *error);
/* Moves the calling process, which must have a single thread, through one of those. -1 with errno. */
int resource_group_join(int fd);
/* With its children, removed ones included as far as the kernel keeps their counts. */
struct usage resource_group_usage(const struct resource_group *group);
/* Whether the group's processes can be held still, in a way that leaves them open to SIGKILL. */
bool resource_group_can_freeze(const struct resource_group *group);
/* With its children. Does not wait: resource_group_is_frozen tells when all have stopped. */
int resource_group_set_frozen(struct resource_group *group, bool frozen, cordon_error *error);
bool resource_group_is_frozen(const struct resource_group *group);
/* Sends SIGKILL to every process in it and beneath it, however fast they fork. Does not wait for their end. */
void resource_group_kill(struct resource_group *group);
/* Kills, waits a bounded time for the processes to go, and removes it. Children go first. Accepts NULL. */
void resource_group_destroy(struct resource_group *group);

/* Removes this user's groups whose keepers have gone, wherever this process would make its own. */
void resource_group_sweep(void);

/* The rest are for the cleaner, with the paths that were registered there. */

/* Kills its processes, and removes it with the groups beneath it. */
bool resource_group_remove(const char *path);
/* Moves Cordon's own processes out of the group that they stepped into to make room, and removes it. */
void resource_group_leave(const char *path);
/* Sweeps the groups beside `path`, until `should_stop` says so. */
void resource_group_sweep_beside(const char *path, bool (*should_stop)(void));
