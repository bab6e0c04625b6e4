/* A provider builds the walls, starts the guest inside them and gives back a channel to it. It knows nothing of
 * commands, files or egress. */
#pragma once

#include "channel/protocol.h"
#include "confine/janitor.h"
#include "confine/usage.h"
#include "plan/plan.h"
#include "provider/distance.h"

/* What a provider can enforce here. */
struct offer {
    capability_set capabilities;
    /* For each one missing that a user could get: the cause and the smallest remedy. Static text, or NULL. */
    const char *gaps[CAPABILITY_COUNT];
};

/* One sandbox's walls. The keeper fills in the first group, and `start` the rest. */
struct instance {
    const struct plan *plan;
    struct janitor *janitor;
    struct strings *notices; /* the plan's, to add to */
    struct stage *stage;     /* or NULL */
    struct stage *grants;    /* with `carries_grants`: a list of stages, or NULL. See stage/grant.h */
    struct limits ceilings;  /* for a provider that uses the host's cgroups: the stated limits, or the defaults */
    struct offer offer;      /* from `probe`; `start` withdraws what it turns out not to have */

    int channel;    /* the keeper takes it */
    bool tunnelled; /* it is a plain byte stream */
    struct setup setup;
    uint32_t walls; /* those that the guest's evidence must show, or the launch has failed */
    uint64_t ready_within_ms;
    struct strings env;    /* laid over the plan's defaults */
    const char *cwd;       /* in place of the plan's, or NULL */
    struct limits limits;  /* those that the provider applied itself, as it read them back */
    bool own_root;         /* the root is an image's, so that the host's PATH and toolchains mean nothing */
    bool shares_terminals; /* /dev/pts is the host's and so is closed to the guest: the keeper opens terminals */
    pid_t guest_pid;       /* as the host sees it; 0 for a guest that the keeper's cgroups cannot reach */
    uid_t host_uid;        /* whose processes they are on the host */
    char detail[160];      /* for the enforcement record, such as "KVM" */
    bool overlay_failed;   /* from `start`: a launch with a copy in its place may succeed */
    void *state;           /* the provider's own */

    bool counts_own_processes;      /* RLIMIT_NPROC binds the sandbox, and counts nothing else */
    bool shares_one_tmpfs;          /* its private folders do, and that has the size of `ceilings` */
    struct strings scratch_folders; /* on the host, in place of private mounts */

    const char *network_detail;      /* a wall of the provider's own, for the enforcement record; or NULL */
    const char *limits_detail;       /* the same for its limits */
    const char *service;             /* the one that the guest is in, for a stack; or NULL */
    const struct distance *distance; /* for a sandbox that can be out of reach; or NULL */
};

struct provider {
    const char *name;
    enum tier tier;
    bool only_by_name; /* its tier alone never chooses it */
    /* The keeper's own cgroups limit and meter its commands, so that those capabilities are not the provider's. */
    bool uses_host_cgroups;
    /* When `start` returns the guest's network exists, and the gate may prepare it while the walls are being built. */
    bool leaves_network_bare;
    /* How it stages, given CAN(STAGED_WORKSPACE). With neither, the entry's source is a copy. See stage/stage.h. */
    bool mounts_overlays, carries_workspace;
    bool carries_grants; /* `bring_back` returns the grants to write, too */

    /* Optional. Begins, while the plan is being made, what does not depend on the plan and runs no command.
     * What it returns becomes the instance's `state`, for `start` or else just for `destroy`. */
    void *(*anticipate)(const cordon_policy *policy);
    /* Quick, and creates nothing. What only a launch can tell is left to `start`. */
    int (*probe)(const struct plan *plan, struct offer *offer, cordon_error *error);
    /* Optional, for `doctor`, after `probe`: asks what is too slow to ask before each launch. */
    int (*examine)(struct offer *offer, cordon_error *error);
    /* CORDON_ERROR_UNAVAILABLE, here or as the guest's failure, lets the next provider try. */
    int (*start)(struct instance *instance, cordon_error *error);
    /* Optional, for a stack: its further services, NULL after the last, and `start` for a guest in one of them. */
    const char *(*other_service)(const struct instance *first, size_t index);
    int (*start_other)(const struct instance *first, const char *name, struct instance *instance, cordon_error *error);
    /* Optional. The guest never became ready, or its tunnel has ended: improves on `error` with what it knows. */
    void (*diagnose)(struct instance *instance, cordon_error *error);
    /* Optional, for providers that apply the limits themselves. Fills in what it can measure of the whole sandbox. */
    void (*usage)(struct instance *instance, struct usage *usage);
    /* With a `distance`: has the sandbox end by itself after `left_ms`; for 0, once nobody attends to it. */
    int (*set_deadline)(struct instance *instance, uint64_t left_ms, cordon_error *error);
    /* With `carries_workspace`: ends every process inside, and returns the stage's roots with stage_take_back. */
    int (*bring_back)(struct instance *instance, cordon_error *error);
    /* Optional, before `destroy`: kills every process inside, and lets `destroy` return before the mounts are gone. */
    void (*end_quickly)(struct instance *instance);
    /* Ends every process inside and removes what was made. Follows every `start`, even a failed one. */
    void (*destroy)(struct instance *instance);
};

/* Cheapest first within a tier, and NULL after the last. */
extern const struct provider *const providers[];
