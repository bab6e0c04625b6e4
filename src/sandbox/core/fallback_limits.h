/* Holds a sandbox on this host to its stated or default limits where no cgroup does: with rlimits and a place at the
 * head of the kernel's kill list, and for the rest with the guest's watchdog. See guest/limit_watchdog.h. */
#pragma once

#include "os/loop.h"
#include "os/usage.h"
#include "policy/default_limits.h"
#include "policy/policy.h"

struct keeper;

struct ceilings {
    struct watch_request request;
    bool watching;
    struct timer rest;
    int64_t reached[CEILING_COUNT]; /* how often the guest has said so */
    uint64_t disk_reached_us;       /* and when it last did for the disk, or 0 */
};

/* The stated limits, with the defaults for memory, disk and processes. */
struct limits ceilings_of(const struct limits *stated);

/* Between the making of the cgroups and the guest's set-up, whose limit on processes it settles. */
int ceilings_apply(struct keeper *keeper, cordon_error *error);
/* After the guest's set-up, and after each of its messages about a command. A one-shot run is watched throughout. */
void ceilings_follow_jobs(struct keeper *keeper);
/* Serves GUEST_REACHED. */
int ceilings_note(struct keeper *keeper, struct message *message, cordon_error *error);
void ceilings_free(struct ceilings *ceilings);

/* Adds what the guest has reported to what a cgroup has counted. */
void ceilings_add_usage(const struct keeper *keeper, struct usage *usage);
/* Whether a private folder has no room left. */
bool ceilings_disk_is_full(const struct keeper *keeper);
