/* Records as they are stored, whatever has become of their keepers. store_query.h first ends those that have
 * none. */
#pragma once

#include "store/record.h"

#define RECORD_COLUMNS                                                                                                 \
    "id, state, name, profile, host, actor, tier, provider, workspace, owner, metadata, details, end_reason, cause, "  \
    "created_at, expires_at, ended_at, staged"

struct sqlite3_stmt;
struct store;

/* Reads a row of RECORD_COLUMNS. */
int record_table_read(struct sqlite3_stmt *row, struct record *record, cordon_error *error);
/* Returns 1, or 0 if there is none. */
int record_table_load(struct store *store, const char *id, struct record *record, cordon_error *error);
/* 1 if there is a record with that whole id, else 0. */
int record_table_has(struct store *store, const char *id, cordon_error *error);
/* Adds the id of each record that has not ended. */
int record_table_list_open(struct store *store, struct strings *ids, cordon_error *error);
/* Appends those that have not ended and are of other hosts, by host. Free each, and the array, either way. */
int record_table_list_remote(struct store *store, struct record **records, size_t *count, cordon_error *error);
