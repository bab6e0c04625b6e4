/* The interface that every back end implements. A provider builds a sandbox's walls, starts the guest inside them and
 * gives back a channel to it. It knows nothing of commands, the file API or the network allow-list.
 *
 *   keeper ══ channel ══════════════════════════ guest    host, landlock, native, bubblewrap: a child of the keeper
 *   keeper ══ channel ══ helper ══ engine ══════ guest    container, compose, kubernetes
 *   keeper ══ channel ══ virtual machine monitor ══ guest    vm
 *
 * A provider's code runs in the keeper, and like its helpers has the caller's rights and no more. The guest is inside
 * the walls, so nothing that comes from it is trusted.
 *
 * The files of this folder are the interface, and common/ has what several back ends share. Each back end has a folder,
 * which is named in meson.build and nowhere else, and uses no other back end's, except that compose uses container.
 * registry/ lies above them all, and chooses among them. */
#pragma once

#include "os/cleaner.h"
#include "os/usage.h"
#include "plan/plan.h"
#include "protocol/guest.h"
#include "providers/inventory.h"
#include "providers/offer.h"
#include "providers/reachability.h"
#include "providers/written_trees.h"

/* How to reach a started guest, and what to tell it. */
struct guest_start {
    int channel;    /* the keeper takes it */
    bool tunnelled; /* it is a plain byte stream */
    uint64_t ready_within_ms;
    struct setup setup;
    uint32_t walls;      /* those that the guest's evidence must show, or the launch has failed */
    struct strings env;  /* laid over the plan's defaults */
    const char *cwd;     /* in place of the plan's, or NULL */
    bool own_root;       /* the root is an image's, so that the host's PATH and toolchains mean nothing */
    const char *service; /* the one that the guest is in, or NULL */
};

/* A sandbox whose processes are this host's. All zero for any other. */
struct local_sandbox {
    struct limits ceilings; /* from the keeper: the stated limits, or the defaults */
    pid_t guest_pid;
    uid_t host_uid;                 /* whose processes they are on the host */
    gid_t host_gid;                 /* where that is not the caller */
    struct strings scratch_folders; /* on the host, in place of private mounts */
    bool shares_terminals;          /* /dev/pts is the host's and so is closed to the guest */
    bool counts_own_processes;      /* RLIMIT_NPROC binds the sandbox, and counts nothing else */
    bool shares_one_tmpfs;          /* its private folders do, and that has the size of `ceilings` */
    const char *cache_layers;       /* from the keeper: the folder in which writes to caches are kept, or NULL */
    bool caches_failed;             /* a launch without them may succeed */
    bool overlay_failed;            /* a launch with a copy in the overlay's place may succeed */
};

/* What a provider enforces itself, for the enforcement record. */
struct applied {
    struct limits limits;       /* as it read them back */
    char detail[160];           /* such as "KVM" */
    const char *network_detail; /* or NULL */
    const char *limits_detail;  /* or NULL */
};

/* One sandbox. The keeper fills in the first group, and `start` the rest. */
struct instance {
    const struct plan *plan;
    struct cleaner *cleaner;
    struct strings *notices; /* the plan's, to add to */
    struct stage *stage;     /* or NULL */
    struct stage *grants;    /* with `transfer`: a list of stages, or NULL. See workspace/stage/grant.h */
    struct offer offer;      /* from `probe`; `start` withdraws what it turns out not to have */

    void *state; /* the provider's own */
    struct guest_start guest;
    struct local_sandbox local;
    struct applied applied;
    const struct reachability *reachability; /* with `remote` */
};

/* For `start`: gives the keeper its end of a new channel, and returns the guest's. */
int provider_open_channel(struct instance *instance, cordon_error *error);

/* For a provider that confines with this host's kernel. The keeper's own cgroups then limit and meter its commands. */
struct local_ops {
    /* Optional. Begins, while the plan is being made, what does not depend on the plan and runs no command.
     * What it returns becomes the instance's `state`, for `start` or else just for `destroy`. */
    void *(*prestart)(const cordon_policy *policy);
    /* Optional, before `destroy`: kills every process inside, and lets `destroy` return before the mounts are gone. */
    void (*kill)(struct instance *instance);
    /* Optional. Replaces the plan's `boot_id`, if the sandbox shows that. */
    int (*set_boot_id)(struct instance *instance, const char *line, cordon_error *error);
    /* When `start` returns the guest's network exists, and the gate may prepare it while the walls are being built. */
    bool leaves_network_unconfigured;
    bool mounts_overlays; /* otherwise a staged workspace is a copy: see workspace/stage/stage.h */
};

/* For a provider whose sandbox cannot see the host's files, and gets copies: see workspace/transfer.h. */
struct transfer_ops {
    /* Ends every process inside, and returns the roots of the stage and of the grants with stage_receive. */
    int (*copy_back)(struct instance *instance, cordon_error *error);
};

/* For a provider that runs several services, each with a guest. */
struct service_ops {
    /* Those besides the first instance's own; NULL after the last. */
    const char *(*name)(const struct instance *first, size_t index);
    int (*start)(const struct instance *first, const char *name, struct instance *instance, cordon_error *error);
};

/* For a provider whose sandbox lies beyond a network, and must end on time with nobody here. */
struct remote_ops {
    /* Has the sandbox end by itself after `left_ms`; for 0, once no keeper has been connected for a while. */
    int (*set_deadline)(struct instance *instance, uint64_t left_ms, cordon_error *error);
    /* The longest that `set_deadline` takes now. */
    uint64_t (*life_left_ms)(const struct instance *instance);
};

/* For a provider that can stop the whole sandbox from outside, guests and all. See sandbox/core/freeze.h. */
struct pause_ops {
    /* Returns once nothing runs. A failure leaves all running. */
    int (*pause)(struct instance *instance, cordon_error *error);
    /* Comes before `copy_back` and `destroy`, unless the keeper is killed. */
    int (*resume)(struct instance *instance, cordon_error *error);
};

/* For a provider that has CAN(SNAPSHOTS). Its `start` restores the plan's `restored`. */
struct snapshot_ops {
    /* Optional, while the sandbox is frozen. The host's own folders and the stages are not the provider's to list. */
    int (*list_trees)(struct instance *instance, struct written_trees *trees, cordon_error *error);
    /* Optional, for one whose snapshots keep processes. Writes the paused sandbox into the folder `files`, on a thread.
     * Its `start` then gives a guest that is set up already: see sandbox/checkpoint/keeper_checkpoint.h. */
    int (*save)(struct instance *instance, int files, cordon_error *error);
    /* It mounts no layers, so a sandbox gets copies: of its private folders through the guest, and as its stage. */
    bool takes_copies;
};

struct provider {
    const char *name;
    enum tier tier;
    bool only_by_name; /* its tier alone never chooses it */

    /* Quick, and creates nothing. What only a launch can tell is left to `start`. */
    int (*probe)(const struct plan *plan, struct offer *offer, cordon_error *error);
    /* CORDON_ERROR_UNAVAILABLE, here or as the guest's failure, lets the next provider try. */
    int (*start)(struct instance *instance, cordon_error *error);
    /* Ends every process inside and removes what was made. Follows every `start`, even a failed one. */
    void (*destroy)(struct instance *instance);

    /* The rest may be NULL. */

    /* For `doctor`, after `probe`: asks what is too slow to ask before each launch. */
    int (*examine)(struct offer *offer, cordon_error *error);
    /* The guest never became ready, or its tunnel has ended: improves on `error` with what it knows. */
    void (*diagnose)(struct instance *instance, cordon_error *error);
    /* Where it applies the limits itself: fills in what it can measure of the whole sandbox. */
    void (*usage)(struct instance *instance, struct usage *usage);

    const struct local_ops *local;
    const struct transfer_ops *transfer;
    const struct service_ops *services;
    const struct remote_ops *remote;
    const struct snapshot_ops *snapshots;
    const struct pause_ops *pause;
    const struct inventory_source *inventory; /* what it leaves outside the state folder: see providers/inventory.h */
};
