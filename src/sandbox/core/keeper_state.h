/* What a keeper knows of its sandbox. Every other module works on this; sandbox/keeper.h gives the overview. */
#pragma once

#include "os/resource_group.h"
#include "protocol/channel.h"
#include "protocol/limit_watch.h"
#include "providers/provider.h"

struct job;

/* What the most likely provider began while the plan was being made. */
struct prestarted {
    const struct provider *provider;
    void *state;
};

/* See fallback_limits.h. */
struct fallback_limits {
    struct watch_request request;
    bool watching;
    struct timer idle_timer;
    int64_t reached[CEILING_COUNT]; /* how often the guest has reported each limit */
    uint64_t disk_reached_us;       /* when it last reported the disk's, or 0 */
};

/* See guest_cleanup.h. Zeroed is unused. */
struct guest_cleanup {
    struct timer timer;
    int process; /* a handle of the guest's, once the timer has its callback; or -1 */
};

/* See events.h. Zeroed is empty. */
struct events {
    json_t *unwritten; /* oldest first */
    struct timer retry;
    struct strings denials; /* every one so far */
};

enum freeze_phase { FREEZE_THAWED, FREEZE_AWAITS_GUESTS, FREEZE_AWAITS_GROUP, FREEZE_FROZEN };
enum freeze_method { FREEZE_BY_PROVIDER, FREEZE_BY_GROUP, FREEZE_BY_GUEST };

/* See freeze.h. Zeroed is thawed. A further service's keeper uses only `is_awaited`. */
struct freeze {
    struct freeze_request *requests;
    enum freeze_phase phase;
    enum freeze_method method;
    struct timer step;
    uint32_t request_id;
    bool is_awaited;      /* this keeper's guest has not answered yet */
    cordon_error failure; /* that a guest has reported */
    uint64_t since_us, total_us;
};

/* How much of the writable folders the last audit looked into. */
enum audit_reach { AUDIT_NO_FOLDERS, AUDIT_SOME_FOLDERS, AUDIT_ALL_FOLDERS };

/* Every member is optional. */
struct keeper_listener {
    /* The guest has gone or misbehaved. Every job has been told; close the keeper, though not from this callback. */
    void (*lost)(void *owner, const cordon_error *cause);
    void (*job_started)(void *owner, struct job *job);
    void (*job_finished)(void *owner, struct job *job, json_t *result);
    /* Finished, released and with no process left: the job is about to be freed. */
    void (*job_gone)(void *owner, struct job *job);
    /* See freeze.h. */
    void (*thawed)(void *owner);
    /* See protocol/measure.h. */
    void (*measured)(void *owner, struct cursor *body);
    /* Everything has ended, and the plan, which has the last notices, is about to be freed. */
    void (*closed)(void *owner, const struct plan *plan);
};

struct keeper {
    struct loop *loop;
    struct plan *plan;
    const struct provider *provider;
    struct instance instance;
    struct prestarted *prestarted; /* until the launch is over; or NULL */

    struct channel *channel; /* to the guest */
    struct tunnel *tunnel;   /* carries the channel where the provider has only a byte stream; or NULL */
    bool ready, lost;
    cordon_error *launch_error; /* while the launch waits for the guest: where a failure is to be put */
    struct evidence evidence;
    struct buffer evidence_told; /* as it came through a tunnel, for a snapshot that keeps the guest */
    capability_set capabilities; /* what is really enforced */
    capability_set lapsed;       /* was enforced until the host replaced a mounted file */
    enum audit_reach audit_reach;

    struct cleaner cleaner;
    struct guest_cleanup guest_cleanup;
    struct resource_group *group;       /* or NULL */
    struct resource_group *files_group; /* its child for file operations, made when first needed; or NULL */
    struct fallback_limits fallback_limits;
    struct gate *gate;                           /* or NULL */
    struct sockets *sockets;                     /* see sandbox/core/sockets.h; or NULL */
    struct port_connections *ports;              /* see port_connections.h; or NULL */
    const struct gate_listener *gate_on_standby; /* see network.h; or NULL */
    json_t *network_changes;                     /* see allow_list.h; or NULL */
    size_t changes_taken;                        /* of those, by the guest */
    struct allow_list_request *change_requests;  /* that wait for that */
    struct guard_service *guard;                 /* see sandbox/guard/service.h; NULL without a broker */
    struct protection_audit *audit;              /* see sandbox/core/protection_audit.h; NULL until it has begun */
    struct stage *stage;                         /* or NULL */
    struct stage *grants;             /* the stages of granted folders, for a provider that works on copies */
    char stage_left[SANDBOX_ID_SIZE]; /* one that the commit at the end did not empty, the workspace's above all */
    bool commit_failed;
    struct kept_home *home;         /* see sandbox/home/kept_home.h; or NULL */
    struct service *services;       /* see sandbox/services.h */
    struct unsaved_files *unsaved;  /* see sandbox/unsaved/unsaved_files.h */
    struct run_record *run_record;  /* see run_record.h; NULL in a long-lived sandbox */
    struct run_client *run_clients; /* see sandbox/run_requests.h */
    struct events events;
    struct freeze freeze;
    struct keeper *first_service, *next_service; /* the other keepers of a stack; the first has no `first_service` */

    struct strings env; /* what each command starts from */
    struct slot_entry *slots;
    uint32_t last_slot_id;
    struct job *jobs;
    uint64_t last_job_number, file_operation_count;

    const struct keeper_listener *listener;
    void *owner;
};

static inline bool keeper_group_has(const struct keeper *keeper, enum resource_group_feature feature)
{
    return keeper->group && (resource_group_features(keeper->group) & feature);
}
