/* What Cordon has made on this host, for `hosts`, `stale` and `reap-stale`. Each kind of resource has a source, which
 * only lists and removes. Whether a resource is stale, and whether it may be touched, is decided in one place:
 * inventory.c. */
#pragma once

#include "base/json.h"
#include "store/lease.h"
#include "store/store.h"

enum { INVENTORY_MAX_RESOURCES = 10000 };

/* Its texts are copied by inventory_add. */
struct resource {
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

struct inventory;

struct inventory_source {
    const char *kind; /* "container", "stack", "pod" and so on */
    /* Calls inventory_add for each resource with Cordon's labels, whoever's it is, and changes nothing. Every wait has
     * a limit. Returns 0 where the engine or cluster is not set up at all, and fails where it is but gives no answer.
     */
    int (*list)(struct inventory *inventory, cordon_error *error);
    /* Only called for what was listed as this state folder's and has no lease. One that has gone is success. */
    int (*remove)(struct inventory *inventory, const struct resource *resource, cordon_error *error);
};

void inventory_add(struct inventory *inventory, const struct resource *resource);

enum resource_state { RESOURCE_IN_USE, RESOURCE_ORPHANED, RESOURCE_KEPT, RESOURCE_FOREIGN };

/* A listed resource, and what was decided about it. */
struct inventory_item {
    const struct inventory_source *source;
    struct resource resource;
    enum resource_state state;
    const char *reason;
};

struct inventory {
    int state; /* the state folder */
    char owner[LEASE_OWNER_SIZE];
    const char *work_dir; /* as the caller's config has it for this host, or NULL */
    struct store *store;  /* NULL where there is no database yet */
    struct inventory_item *items;
    size_t count;
    json_t *engines;  /* [{name, address, containers, running}] */
    json_t *problems; /* a line for each source that could not be listed */

    const struct inventory_source *current;
    struct strings texts;
    bool overflowed;
};

#define AUTO_INVENTORY __attribute__((cleanup(inventory_free))) struct inventory
#define NO_INVENTORY ((struct inventory){ .state = -1 })

/* Asks the sources of `which`, which ends with NULL. One that fails adds to `problems`, and the rest are still asked.
 * Unlike a listing of records, it repairs nothing. `question` is borrowed. */
int inventory_take(struct inventory *inventory, const struct inventory_source *const *which, const json_t *question,
                   cordon_error *error);
void inventory_free(struct inventory *inventory);
void inventory_note_problem(struct inventory *inventory, const char *kind, const char *message);

size_t inventory_count(const struct inventory *inventory, const struct inventory_source *source,
                       enum resource_state state);
/* {kind, name, place, sandbox, created_at, age_s, standing, reason} */
json_t *inventory_item_json(const struct inventory_item *item, int64_t now_ms);
/* Refuses all but an orphan. */
int inventory_remove(struct inventory *inventory, const struct inventory_item *item, cordon_error *error);
