/* Limits and meters on a process tree, through cgroup v1, v2 or a mix, always beneath the caller's own cgroup or in a
 * transient systemd scope. The guest stays outside the limits, so that it survives them; a command joins by writing "0"
 * to descriptors that the keeper opened. */
#pragma once

#include "os/cleaner/cleaner.h"
#include "os/usage.h"
#include "policy/policy.h"

enum cgroup_feature {
    CGROUP_MEMORY = 1 << 0, /* the limit, swap included, with the peak and the out-of-memory kills */
    CGROUP_CPUS = 1 << 1,
    CGROUP_PIDS = 1 << 2,
    CGROUP_CPU_TIME = 1 << 3, /* the meter */
    CGROUP_KILL = 1 << 4,     /* any hierarchy at all, to tell processes apart and end them */
};

enum { CGROUP_MAX_JOIN_FDS = 6 };

struct cgroup;

struct cgroup_request {
    const struct limits *limits;
    unsigned needed;   /* worth a systemd scope */
    unsigned optional; /* taken only where they come cheaply */
    pid_t guest_pid;   /* a process of ours, which a scope is made around */
    struct cleaner *cleaner;
};

/* The features that cgroup_create can be expected to give. Creates nothing. `gap` gets static text with the cause and
 * the smallest remedy for the rest, or NULL. */
unsigned cgroup_probe(const char **gap);

/* Makes what it can of the request, with the limits applied, and NULL only for a failure other than a lack of cgroups.
 * The caller must compare cgroup_features with what it needs; cgroup_gap says why any is missing. */
struct cgroup *cgroup_create(const struct cgroup_request *request, cordon_error *error);
unsigned cgroup_features(const struct cgroup *cgroup);
const char *cgroup_gap(const struct cgroup *cgroup);
/* "cgroup v1", "cgroup v2", "cgroup v2 in a systemd scope" and so on. */
const char *cgroup_kind(const struct cgroup *cgroup);
/* The folder that gives the feature, or NULL. See controls.h. */
const struct branch *cgroup_branch(const struct cgroup *cgroup, enum cgroup_feature feature);

/* For one command of a long-lived sandbox: under the parent's limits, with meters of its own. A parent that has
 * children is never joined itself. */
struct cgroup *cgroup_create_child(struct cgroup *parent, cordon_error *error);

/* For looking at cgroups that an engine made: those of `pid` whose path has `name_part` in it. Their features may be
 * none. cgroup_kill leaves them alone, and cgroup_destroy only frees the handle. */
struct cgroup *cgroup_observe(pid_t pid, const char *name_part, cordon_error *error);
/* Sets memory_bytes, milli_cpus and pids to what the kernel holds, or 0 for no limit. Memory that can overflow into
 * swap has none. */
void cgroup_read_limits(const struct cgroup *cgroup, struct limits *limits);

/* Returns how many descriptors it opened for the caller. The process that writes to them must have a single thread. */
int cgroup_open_join_fds(const struct cgroup *cgroup, int fds[CGROUP_MAX_JOIN_FDS], cordon_error *error);
/* With its children, removed ones included as far as the kernel keeps their counts. */
struct usage cgroup_usage(const struct cgroup *cgroup);
/* Sends SIGKILL to every process in it and beneath it, however fast they fork. Does not wait for their end. */
void cgroup_kill(struct cgroup *cgroup);
/* Kills, waits a bounded time for the processes to go, and removes it. Children go first. Accepts NULL. */
void cgroup_destroy(struct cgroup *cgroup);
