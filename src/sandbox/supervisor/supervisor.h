/* cordon-keeper: the process that owns one long-lived sandbox, with no more rights than the user who made it.
 *
 *   creator ── socket pair ──┐
 *                            ├── cordon-keeper ── channel ── guest
 *   callers ── its socket ───┘         └── lock on its folder, and its record
 *
 * Its life reads top to bottom in main.c. The steps there turn the loop while they wait; a callback never ends the
 * sandbox itself, but asks for that with resident_end. It holds the database only while it writes to it, and when
 * nothing happens it sleeps until a deadline. */
#pragma once

#include "protocol/keeper.h"
#include "sandbox/caller_connection.h"
#include "store/store.h"

#define ACTOR_AUTOMATION actor_name(ACTOR_ATM)

struct connection;
struct exec;

struct alarm {
    int fd;
    struct watch watch;
};

/* Times are by CLOCK_BOOTTIME, which counts a suspend. */
struct deadline {
    uint64_t ttl_ms, idle_ms;
    uint64_t began_ms, expires_ms, last_use_ms;
    struct alarm boot_alarm, wall_alarm;
};

struct resident {
    struct loop loop;
    cordon_policy *policy;
    struct strings inputs; /* as variables */
    struct keeper *keeper;
    struct record record; /* its state is the true one, even where the database could not be told */
    bool recorded;
    uint64_t capacity; /* see store_check_room */
    struct strings warnings;
    size_t notices_told; /* of the plan's */
    struct timer record_retry;
    bool ending;
    struct fate fate; /* once it is ending */
    struct deadline deadline;

    int state, folder, listener, signals;
    struct watch listener_watch, signal_watch;
    struct connection *connections, *creator;
    size_t connection_count;
    struct exec *execs; /* oldest first */
};

/* main.c */

/* The first call decides. `cause` may be NULL. */
void resident_end(struct resident *resident, enum sandbox_state state, const char *actor, const char *cause);
/* Tells whoever waits for the sandbox to be made or destroyed. */
void resident_notify(struct resident *resident, const char *text);
/* Also keeps it among the record's warnings, since at the end of a TTL nobody waits. */
void resident_warn(struct resident *resident, const char *format, ...) PRINTF_LIKE(2, 3);
/* Fails, with the reason, unless the sandbox takes commands. */
int resident_check_open(const struct resident *resident, cordon_error *error);
/* Turns the loop until the condition holds, which it returns, or for `timeout_ms`. */
bool resident_await(struct resident *resident, bool (*condition)(const struct resident *), uint64_t timeout_ms);
/* Gives back the memory that a burst of work has touched. */
void resident_trim(void);

/* start.c: from the creator's request to a sandbox that is ready. */
int resident_start(struct resident *resident, cordon_error *error);
/* finish.c: from any point to nothing left. */
void resident_finish(struct resident *resident);

/* ledger.c: the record. Once a sandbox is ready, nothing that is done to it depends on being able to write. */

/* Takes a further field, for the next time that the record is written. */
void ledger_detail(struct resident *resident, const char *name, json_t *value);
int ledger_open(struct resident *resident, cordon_error *error);
int ledger_ready(struct resident *resident, cordon_error *error);
/* For the first command, which does not wait for the database. */
void ledger_active(struct resident *resident);
int ledger_extend(struct resident *resident, int64_t expires_at_ms, const char *actor, cordon_error *error);
void ledger_ending(struct resident *resident);
/* False if the folder must stay, since it holds what could not be written. */
bool ledger_close(struct resident *resident);

/* deadline.c */

/* Settles the TTLs, from the policy and its profile. */
int deadline_settle(struct resident *resident, cordon_error *error);
int deadline_start(struct resident *resident, cordon_error *error);
/* Returns 1 if the profile's maximum cut it short. */
int deadline_extend(struct resident *resident, uint64_t ttl_ms, const char *actor, cordon_error *error);
void deadline_note_use(struct resident *resident);

/* recipe.c: the profile's commands. */

int recipe_set_up(struct resident *resident, cordon_error *error);
void recipe_tear_down(struct resident *resident);

/* outputs.c */
void outputs_collect(struct resident *resident);
