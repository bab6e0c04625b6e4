/* SQLite as the store's own files use it. */
#pragma once

#include "store/store.h"

#include <sqlite3.h>

enum { STORE_SCHEMA_VERSION = 2 };

struct store {
    sqlite3 *database;
    int folder;
    unsigned depth; /* of store_begin */
    bool hurried, swept;
    bool hub_known, hub_configured;
    bool queued;  /* something was put in the outbox */
    bool summons; /* closing starts a delivery, if one is needed */
};

static inline void statement_release(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}
#define AUTO_STATEMENT __attribute__((cleanup(statement_release)))

/* Each letter of `types` binds one argument: 't' a text, which is borrowed and may be NULL, 'i' an int64_t, and 'n' an
 * int64_t that is NULL when 0. */
sqlite3_stmt *database_query(struct store *store, cordon_error *error, const char *sql, const char *types, ...);
/* 1 with a row, 0 after the last. A NULL statement passes on the failure to make it. */
int database_step(struct store *store, sqlite3_stmt *statement, cordon_error *error);
/* Runs and frees a statement, and returns how many rows it changed. */
int database_change(struct store *store, sqlite3_stmt *statement, cordon_error *error);

const char *column_text(sqlite3_stmt *statement, int column);

#define RECORD_COLUMNS                                                                                                 \
    "id, state, name, profile, host, actor, tier, provider, workspace, owner, metadata, details, end_reason, cause, "  \
    "created_at, expires_at, ended_at, staged"

/* Within a transaction. A NULL `actor` is the record's. */
int event_add(struct store *store, const char *id, const char *event, const char *actor, const char *detail,
              cordon_error *error);

/* Reads RECORD_COLUMNS. */
int record_read(sqlite3_stmt *row, struct record *record, cordon_error *error);
/* The record as it is stored, whatever became of its keeper. Returns 1, or 0 if there is none. */
int record_load(struct store *store, const char *id, struct record *record, cordon_error *error);
/* Makes a record that was just read true, in the database too if that can be written. */
int record_settle(struct store *store, struct record *record, cordon_error *error);
/* store_sweep, with the store that is already open. */
void store_reclaim(struct store *store);
