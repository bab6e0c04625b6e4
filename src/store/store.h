/* Records of sandboxes and their events, in SQLite. Open the store for one task and close it again: no process keeps
 * it open while idle. A commit survives the end of any process; a power cut may lose the last ones, and nothing else.
 */
#pragma once

#include "base/json.h"
#include "store/state.h"

/* A record that has ended is dropped, with its events, once it is this old or this many have ended after it. One with
 * staged changes is never dropped. */
enum { STORE_KEEP_DAYS = 7, STORE_KEEP_RECORDS = 5000 };

/* In the order of a sandbox's life. A state is only ever left for a later one. */
enum sandbox_state {
    STATE_REQUESTED,
    STATE_PROVISIONING,
    STATE_READY,
    STATE_ACTIVE,
    STATE_EXPIRED,
    STATE_FAILED,
    STATE_DESTROYING,
    STATE_DESTROYED,
    STATE_COUNT
};

extern const char *const state_names[STATE_COUNT];

/* What is unset is NULL or 0. */
struct record {
    char id[SANDBOX_ID_SIZE];
    enum sandbox_state state;
    const char *name, *profile, *host, *actor, *tier, *provider, *workspace, *owner;
    const char *metadata;   /* the creator's JSON object */
    const char *details;    /* a JSON object of further fields for the report */
    const char *end_reason; /* "destroyed", "expired" or "failed" */
    const char *cause;      /* why it expired or failed */
    int64_t created_at_ms, expires_at_ms;
    int64_t ended_at_ms; /* once it has failed or been destroyed */
    bool staged;
    struct strings held; /* see record_hold */
};

void record_free(struct record *record);
/* Keeps a copy of `text`, which may be NULL, for as long as the record. */
const char *record_hold(struct record *record, const char *text);
/* Whether its keeper takes commands. */
bool record_reachable(const struct record *record);
/* Whether it mirrors a sandbox on another host, whose word alone can end it. */
bool record_is_remote(const struct record *record);
/* A detail that is true while the keeper is cut off from its sandbox. It shows only as `reachable`. */
#define RECORD_OUT_OF_REACH "out_of_reach"
/* Says why a sandbox takes no more commands. */
int record_fail_gone(const struct record *record, cordon_error *error);
/* For a verb that cannot be undone: refuses a `handle` that named the record only as a prefix of under 4 digits. */
int record_check_handle(const struct record *record, const char *handle, cordon_error *error);
json_t *record_json(const struct record *record);

struct store;

/* Makes or migrates the database as needed. */
struct store *store_open(cordon_error *error);
/* The same, but it fails rather than wait for another writer, and never waits for the disk. */
struct store *store_open_hurried(cordon_error *error);
void store_close(struct store *store);
/* The state folder. It stays the store's. */
int store_folder(const struct store *store);

static inline void store_release(struct store **store)
{
    store_close(*store);
}
#define AUTO_STORE __attribute__((cleanup(store_release)))

/* Each change below is atomic. These two make several into one: `store_end` commits unless `status` is negative, and
 * returns the outcome. They nest. */
int store_begin(struct store *store, cordon_error *error);
int store_end(struct store *store, int status, cordon_error *error);

/* Adds a record, and an event for its state. It needs an id and an actor; times that are 0 become now where they
 * apply. Unless it is STATE_DESTROYED (as a staged one-shot run's is), a keeper must hold its folder. Its name must be
 * free. */
int store_add(struct store *store, const struct record *record, cordon_error *error);
/* CORDON_ERROR_CONFLICT while a live sandbox or a stage has the name. One that was not asked for gives it up. */
int store_check_name(struct store *store, const char *name, cordon_error *error);
/* Fails if `capacity` sandboxes are live on this host. In one transaction with store_add or run_lease_take, that holds
 * however many are made at once. */
int store_check_room(struct store *store, uint64_t capacity, cordon_error *error);
/* Whether that is the failure, here or on another host. */
bool error_is_no_room(const cordon_error *error);
/* Moves to a later state, with an event; does nothing if the record is already there or beyond. `cause` may be NULL. */
int store_advance(struct store *store, const char *id, enum sandbox_state state, const char *actor, const char *cause,
                  cordon_error *error);
/* How a sandbox ends. */
struct fate {
    enum sandbox_state state; /* STATE_EXPIRED, STATE_FAILED or STATE_DESTROYING */
    const char *actor, *cause;
};

/* Advances to the fate's state and, unless that is STATE_FAILED, on to STATE_DESTROYED. */
int store_seal(struct store *store, const char *id, const struct fate *fate, cordon_error *error);
/* For a keeper that could not: leaves the fate in its folder, for whoever reclaims that. */
bool fate_leave(int folder, const struct fate *fate);
/* Writes the tier, provider, workspace, details and expiry, with no event. */
int store_describe(struct store *store, const struct record *record, cordon_error *error);
/* With the event "extended". */
int store_set_expiry(struct store *store, const char *id, int64_t expires_at_ms, const char *actor,
                     cordon_error *error);
/* With an event of that name, such as "committed" or "discarded", unless it is NULL. */
int store_set_staged(struct store *store, const char *id, bool staged, const char *event, const char *actor,
                     cordon_error *error);

/* Reading tells the truth: a record whose keeper has died is settled first, and what it left is reclaimed. */

/* By id, else by name (a live sandbox's, else the newest with staged changes, else the newest), else by a prefix of one
 * id alone. Call record_free either way. */
int store_find(struct store *store, const char *id_or_name, struct record *record, cordon_error *error);

/* 1 if there is a record with that whole id, else 0. */
int store_has(struct store *store, const char *id, cordon_error *error);

/* Zeroed selects the records that are not destroyed or have staged changes. */
struct record_filter {
    bool all;
    unsigned states; /* bit N for state N; when not 0, exactly these */
    const char *owner;
    const char *metadata; /* a JSON object, each of whose members the record's metadata must have */
    const char *after;    /* the id of the previous page's last record */
    uint64_t limit;
};

/* An array of reports, oldest first. */
json_t *store_list(struct store *store, const struct record_filter *filter, cordon_error *error);

struct event_filter {
    const char *id, *owner;
    uint64_t after; /* a sequence number */
    uint64_t limit;
};

/* An array of reports, in sequence. */
json_t *store_events(struct store *store, const struct event_filter *filter, cordon_error *error);
/* A descriptor that does not block, and has something to read after each commit. */
int store_watch(struct store *store, cordon_error *error);

/* Reclaims what dead keepers left. It opens the database only if there are any. */
void store_sweep(void);
