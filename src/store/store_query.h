/* Finding and listing records and events. A record whose keeper has died is ended first, and what it left is reclaimed,
 * so that no dead sandbox is reported as alive. */
#pragma once

#include "store/record.h"

struct store;

/* By id, else by name (a live sandbox's, else the newest with staged changes, else the newest), else by a prefix of one
 * id alone. Call record_free either way. */
int store_find(struct store *store, const char *id_or_name, struct record *record, cordon_error *error);

/* Zeroed selects the records that are not destroyed or have staged changes. */
struct record_filter {
    bool all, without_runs;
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
    bool without_runs;
    uint64_t after; /* a sequence number */
    uint64_t limit;
};

/* An array of reports, in sequence. */
json_t *store_events(struct store *store, const struct event_filter *filter, cordon_error *error);
