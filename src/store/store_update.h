/* Every way in which a record changes once it has been added. */
#pragma once

#include "store/record.h"

/* A record that has ended is dropped, with its events, once it is this old or this many have ended after it. One with
 * staged changes is never dropped. Fewer one-shot runs are kept, so that they cannot crowd out the rest. */
enum { STORE_KEEP_DAYS = 7, STORE_KEEP_RECORDS = 5000, STORE_KEEP_RUNS = 200 };

struct store;

/* Moves to a later state, with an event; does nothing if the record is already there or beyond. `cause` may be NULL. */
int store_advance(struct store *store, const char *id, enum sandbox_state state, const char *actor, const char *cause,
                  cordon_error *error);
/* Advances to the state that is given and, unless that is STATE_FAILED, on to STATE_DESTROYED. */
int store_terminate(struct store *store, const char *id, const struct termination *termination, cordon_error *error);
struct state_change {
    enum sandbox_state state;
    const char *actor, *detail; /* of the event; either may be NULL */
};

/* Moves to STATE_PAUSED, or from it to the state before, with an event. Does nothing for a record that is ending. */
int store_set_paused(struct store *store, const char *id, const struct state_change *change, cordon_error *error);
/* A step back: a staged run is recorded as ended from its start, and this makes it active once it has lasted.
 * Call it within a transaction. */
int store_activate_run(struct store *store, const char *id, cordon_error *error);
/* Writes the tier, provider, workspace, details and expiry, with no event. */
int store_set_details(struct store *store, const struct record *record, cordon_error *error);
/* With the event "extended". */
int store_set_expiry(struct store *store, const char *id, int64_t expires_at_ms, const char *actor,
                     cordon_error *error);
/* With an event of that name, such as "committed" or "discarded", unless it is NULL. */
int store_set_staged(struct store *store, const char *id, bool staged, const char *event, const char *actor,
                     cordon_error *error);
/* Gives the record's newest event, the hub's message for it and the record's end, if it has ended, another time: that
 * at which it happened on another host. Call it in the transaction that added the event. */
int store_backdate(struct store *store, const char *id, int64_t time_ms, cordon_error *error);
