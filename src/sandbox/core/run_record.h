/* Lets a one-shot run be found by its id or name, as a long-lived sandbox is: it gets a locked folder, a socket and a
 * record in the state folder. Those cost about as much as a whole launch, so a run gets them only once it has lasted a
 * while, or when something needs them. Its step or its stage has the same id. Only for the keeper's own thread. */
#pragma once

#include "sandbox/core/keeper_state.h"

struct store;

enum { RUN_RECORD_PATIENCE_MS = 500 };

/* For a one-shot sandbox that is ready and has run nothing. Fills in the plan's id, unless it has one. `connected` is
 * called with the keeper whenever run_record_accept has something to return. */
int run_record_open(struct keeper *keeper, void (*connected)(void *keeper, short revents), cordon_error *error);
/* The id by which any sandbox can be reached from now on, or NULL if the state folder cannot hold it. */
const char *run_record_id(struct keeper *keeper);
/* Whether a one-shot run has its record by now. */
bool run_record_exists(const struct keeper *keeper);
/* A connection from the run's own user, or -1. */
int run_record_accept(struct keeper *keeper);
/* Who is to be named for the run's end. */
void run_record_note_destroyer(struct keeper *keeper, const char *actor);
/* Before the cleaner is let go, which would remove the folder. */
void run_record_close(struct keeper *keeper);

/* Runs `change` in a transaction. CORDON_ERROR_TIMEOUT if another writer is still in the way after `patience_ms`. */
typedef int run_record_change(struct store *store, struct keeper *keeper, cordon_error *error);
int run_record_transact(struct keeper *keeper, run_record_change *change, uint64_t patience_ms, cordon_error *error);
/* A change that adds the record of a one-shot run, unless that is there. */
run_record_change run_record_write;
