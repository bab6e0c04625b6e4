/* The keeper owns one sandbox from outside: it picks and starts the provider, checks the guest's evidence, and holds
 * the deadlines, the meters and the gate.
 *
 *   caller ── socket ── keeper ── channel ── guest ── slot ── command
 *
 * It is an object on a loop. A one-shot run drives it from a thread of the caller's process; a long-lived sandbox has
 * a process for it. Everything that comes over the channel is untrusted. SIGPIPE must be blocked or ignored. */
#pragma once

#include "os/linux/cgroup/cgroup.h"
#include "protocol/channel.h"
#include "providers/provider.h"
#include "sandbox/fallback_limits.h"

enum { KEEPER_MAX_JOBS = 256 };

struct job;

/* What the likeliest provider began before the plan was made. */
struct head_start {
    const struct provider *provider;
    void *state;
};

/* Every member is optional. */
struct keeper_observer {
    /* The guest has gone or misbehaved. Every job has been told; close the keeper, though not from this callback. */
    void (*lost)(void *owner, const cordon_error *cause);
    void (*job_started)(void *owner, struct job *job);
    void (*job_finished)(void *owner, struct job *job, json_t *result);
    /* Finished, released and with no process left: the job is about to be freed. */
    void (*job_gone)(void *owner, struct job *job);
    /* Everything has ended, and the plan, which has the last notices, is about to be freed. */
    void (*closed)(void *owner, const struct plan *plan);
};

struct keeper {
    struct loop *loop;
    struct plan *plan;
    const struct provider *provider;
    struct instance instance;
    struct head_start *head_start; /* until the launch is over; or NULL */
    struct evidence evidence;
    capability_set capabilities; /* what is really enforced */
    struct ceilings ceilings;
    struct cleaner cleaner;
    struct cgroup *cgroup;       /* or NULL */
    struct cgroup *files_cgroup; /* its child for file operations, made when first needed; or NULL */
    struct tunnel *tunnel;       /* or NULL */
    struct timer entrusting;     /* of a guest on this host to the cleaner */
    int guest_pidfd;             /* for that timer, once it is set; or -1 */
    struct gate *gate;           /* or NULL */
    struct stage *stage;         /* or NULL */
    struct stage *grants;        /* see workspace/stage/grant.h */
    struct service *services;    /* see services.h */
    struct unsaved *unsaved;     /* see unsaved.h */
    struct channel *channel;
    bool ready, lost;
    cordon_error *launch_error;

    struct strings env; /* what each command starts from */

    struct slot *slots;
    uint32_t last_slot_id;
    struct job *jobs;
    uint64_t last_job_number;

    const struct keeper_observer *observer;
    void *owner;
};

/* Takes the plan, also on failure, and turns the loop until the guest is ready. */
struct keeper *keeper_open(struct loop *loop, struct plan *plan, cordon_error *error);
/* The same for a one-shot sandbox, from its policy, which may be NULL. Quicker than making the plan first. */
struct keeper *keeper_open_one_shot(struct loop *loop, const cordon_policy *policy, cordon_error *error);
/* Ends every process and removes everything. Jobs that still run finish as "killed". Not from a callback. */
void keeper_close(struct keeper *keeper);

static inline bool keeper_has_cgroup(const struct keeper *keeper, enum cgroup_feature feature)
{
    return keeper->cgroup && (cgroup_features(keeper->cgroup) & feature);
}

/* Of the whole sandbox. */
struct usage keeper_usage(struct keeper *keeper);
/* Gives the guest up, and tells every job and the observer. */
void keeper_lose(struct keeper *keeper, const cordon_error *cause);
/* Kills what they hold, and removes them. */
void keeper_drop_cgroups(struct keeper *keeper);

/* keeper_close for a one-shot run whose command has finished, which first lets its last bytes through the gate. */
void keeper_finish(struct keeper *keeper);
/* For a one-shot sandbox whose guest has no more to do: begins its end, where the provider can. */
void keeper_end_quickly(struct keeper *keeper);

/* Tells every running job of something that the policy stopped. */
void keeper_record_denial(struct keeper *keeper, const char *kind, const char *target, const char *rule,
                          const char *remedy);
