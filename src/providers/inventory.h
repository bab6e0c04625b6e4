/* What Cordon has made on this host, for `hosts`, `stale` and `reap-stale`. Each kind of thing has a source, which only
 * lists and removes. Whether a thing is stale, and whether it may be touched, is decided in one place: census.c. */
#pragma once

#include "base/json.h"
#include "store/lease.h"

enum { CENSUS_MAX_THINGS = 10000 };

/* Its texts are copied by census_add. */
struct thing {
    const char *name;
    const char *place;     /* where it is, if `remove` needs that: an engine's address, a namespace. Or NULL */
    const char *sandbox;   /* the id of its sandbox, or NULL */
    int64_t created_at_ms; /* 0 if unknown */

    /* The values of LABEL_OWNER and LABEL_LEASE. With another owner, or without either, it is never removed. */
    const char *owner, *lease;

    /* In place of those labels, for Cordon's own records and folders, which their source judges. */
    bool in_state_folder;
    const char *abandoned; /* why it is a leftover; NULL while it is in use */
    const char *kept;      /* why it stays although nothing uses it, or NULL */
};

struct census;

struct source {
    const char *kind; /* "container", "stack", "pod" and so on */
    /* Calls census_add for each thing with Cordon's labels, whoever's it is, and changes nothing. Every wait has a
     * limit. Returns 0 where the engine or cluster is not set up at all, and fails where it is but gives no answer. */
    int (*list)(struct census *census, cordon_error *error);
    /* Only called for what was listed as this state folder's and has no lease. One that has gone is success. */
    int (*remove)(struct census *census, const struct thing *thing, cordon_error *error);
};

/* NULL after the last. Things are removed in this order. */
extern const struct source *const sources[];

void census_add(struct census *census, const struct thing *thing);
/* The state folder. It stays the census's. */
int census_state(const struct census *census);
