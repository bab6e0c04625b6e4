/* The supervisor (cordon-keeper in a list of processes) holds the keeper of one long-lived sandbox, with no more rights
 * than the user who made it.
 *
 *   creator ── socket pair ──┐
 *                            ├── cordon-keeper ── channel ── guest
 *   callers ── its socket ───┘         └── lock on its folder, and its record
 *
 * Its life reads top to bottom in main.c, start.c and finish.c. The steps there turn the loop while they wait; a
 * callback never ends the sandbox itself, but asks for that with supervisor_end. It holds the database only while it
 * writes to it, and when nothing happens it sleeps until a deadline. Each of these uses only those before it:
 *
 *   connection, supervisor                       replies to a client, and the state that all the rest work on
 *   record_updates, reachability                 the sandbox's record, and a sandbox that can be out of reach
 *   exec_table, deadline                         its commands, and its TTLs
 *   deferral, pause                              requests that wait for a thaw, and pausing
 *   restart, samples, filter_requests            what a server asks for its tenants
 *   output_reader, detached, input_feed          commands that have no caller
 *   keeper_events, exec_requests, requests       what the keeper reports, and what clients ask
 *   listener, profile_commands, profile_outputs
 *   start, finish, main */
#pragma once

#include "os/heap.h"
#include "sandbox/core/freeze.h"
#include "sandbox/snapshot/history.h"
#include "sandbox/supervisor/connection.h"
#include "store/store.h"

#define ACTOR_AUTOMATION actor_name(ACTOR_ATM)

struct deadline_alarm {
    int fd;
    struct watch watch;
};

/* See deadline.h. Times are by clock_boot_ms, which counts a suspend. */
struct deadline {
    uint64_t ttl_ms, idle_ms;
    uint64_t began_ms, expires_ms, last_use_ms;
    uint64_t paused_ms; /* when the present pause began, or 0; `expires_ms` is then when the pause runs out */
    uint64_t left_ms;   /* of the TTL, while it is paused */
    struct deadline_alarm boot_alarm, wall_alarm;
    void (*pause)(struct supervisor *supervisor, const char *cause); /* in place of expiring; or NULL */
};

/* See deadline.h. */
struct deadline_change {
    uint64_t now_ms, expires_in_ms;
    int64_t expires_at_ms;
    uint64_t left_ms; /* for a pause, and otherwise 0 */
};

/* See pause.h. */
struct pause {
    struct freeze_request freeze;
    bool is_pending, is_automatic;
    const char *actor;
    char cause[64]; /* of one that a TTL's end has asked for; or empty */
    enum sandbox_state state_before;
};

/* See reachability.h. */
struct outage {
    struct watch watch;
    struct timer recheck;
    uint64_t since_ms; /* when the last one began; 0 if there has been none */
    int remains;       /* while the sandbox's removal is awaited */
};

struct supervisor {
    struct loop loop;
    cordon_policy *policy;
    struct strings inputs; /* the profile's, as variables */
    struct keeper *keeper;
    struct record record; /* its state is the true one, even where the database could not be told */
    bool recorded;
    uint64_t capacity; /* see store_check_room */
    struct strings warnings;
    size_t notices_sent; /* of the plan's */
    struct timer record_retry;
    bool ending;
    struct termination termination; /* once it is ending */
    struct deadline deadline;
    struct pause pause;
    struct outage outage;
    struct samples *samples; /* see samples.h; NULL until someone asks */
    uint64_t launched_us;
    uint64_t last_restarted_exec; /* see restart.h */

    struct snapshot *restored; /* what the sandbox started from, or NULL */
    char *directory;           /* where it was created, or NULL */
    struct snapshot_history snapshot_history;
    struct snapshot_request *snapshot_queue; /* see snapshot_requests.h */
    struct timer snapshot_turn;
    uint64_t snapshot_idle_mark; /* as it was at the last one */

    int state, folder, listener, signals;
    struct watch listener_watch, signal_watch;
    struct connection *connections, *creator;
    size_t connection_count;
    struct heap_burst burst; /* of those */
    struct exec *execs;      /* oldest first */
};

/* Asks for the sandbox's end. The first call decides how it is recorded. `cause` may be NULL. */
void supervisor_end(struct supervisor *supervisor, enum sandbox_state state, const char *actor, const char *cause);
/* Tells whoever waits for the sandbox to be made or destroyed. */
void supervisor_notify(struct supervisor *supervisor, const char *text);
/* Ends the request of each connection that waits for that. `failure` may be NULL. */
void supervisor_answer_all(struct supervisor *supervisor, enum connection_purpose purpose, const cordon_error *failure);
/* Also keeps it among the record's warnings, since at the end of a TTL nobody waits. */
void supervisor_warn(struct supervisor *supervisor, const char *format, ...) PRINTF_LIKE(2, 3);
/* CORDON_ERROR_UNAVAILABLE while the sandbox is out of reach. */
int supervisor_check_reachable(const struct supervisor *supervisor, cordon_error *error);
/* Fails, with the reason, unless the sandbox takes requests. */
int supervisor_check_open(const struct supervisor *supervisor, cordon_error *error);
/* The same for what needs its processes: CORDON_ERROR_CONFLICT while it is paused. */
int supervisor_check_running(const struct supervisor *supervisor, cordon_error *error);
/* Turns the loop until the condition holds, which it returns, or for `timeout_ms`. */
bool supervisor_await(struct supervisor *supervisor, bool (*condition)(const struct supervisor *), uint64_t timeout_ms);
