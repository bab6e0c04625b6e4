/* The connection to SQLite, for the store's own files. */
#pragma once

#include "base/list.h"

#include <sqlite3.h>
#include <stdint.h>

#define DATABASE_NAME "cordon.db"

struct store {
    sqlite3 *database;
    int folder;     /* the state folder */
    unsigned depth; /* of transactions */
    bool never_waits;
    bool swept; /* the host has been swept since the store was opened */
    bool hub_known, hub_configured;
    bool queued;            /* something was put in the outbox */
    bool delivers_on_close; /* closing starts a delivery, if one is needed */
};

/* Whether there is no file yet, or an empty one. */
bool database_is_missing(const struct store *store);
/* A server may still have a database open that was moved away or emptied, and a new one must share no file with that.
 * This leaves the state folder locked, so that others do not take the new one for such a leftover while it is empty. */
int database_clear_remains(struct store *store, cordon_error *error);
int database_open(struct store *store, cordon_error *error);
/* The busy handler, whose `context` is the store. SQLite's own sleeps for up to 100 ms, which is a hundred of these
 * transactions. Returns 0 when it is time to give up. */
int database_wait_for_writer(void *context, int attempts);

static inline void database_release_statement(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}
#define AUTO_STATEMENT __attribute__((cleanup(database_release_statement)))

int database_execute(struct store *store, const char *sql, cordon_error *error);
/* Each letter of `types` binds one argument: 't' a text, which is borrowed and may be NULL, 'i' an int64_t, and 'n' an
 * int64_t that is NULL when 0. */
sqlite3_stmt *database_query(struct store *store, cordon_error *error, const char *sql, const char *types, ...);
/* 1 with a row, 0 after the last. A NULL statement passes on the failure to make it. */
int database_step(struct store *store, sqlite3_stmt *statement, cordon_error *error);
/* Runs and frees a statement, and returns how many rows it changed. */
int database_change(struct store *store, sqlite3_stmt *statement, cordon_error *error);
/* Runs and frees a statement, and adds the first column of each row to `texts`. */
int database_collect(struct store *store, sqlite3_stmt *statement, struct strings *texts, cordon_error *error);

const char *database_column_text(sqlite3_stmt *statement, int column);
