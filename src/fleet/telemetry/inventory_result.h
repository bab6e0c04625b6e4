/* A census once it is taken, for those who read it. Sources need only census.h. */
#pragma once

#include "fleet/census.h"
#include "store/store.h"

enum standing { STANDING_IN_USE, STANDING_ORPHANED, STANDING_KEPT, STANDING_FOREIGN };

struct counted {
    const struct source *source;
    struct thing thing;
    enum standing standing;
    const char *reason;
};

struct census {
    int state;
    char owner[OWNER_SIZE];
    const char *work_dir; /* as the caller's config has it for this host, or NULL */
    struct store *store;  /* NULL where there is no database yet */
    struct counted *items;
    size_t count;
    json_t *engines;  /* [{name, address, containers, running}] */
    json_t *problems; /* a line for each thing that could not be looked at */

    const struct source *current;
    struct strings held;
    bool overflowed;
};

#define AUTO_CENSUS __attribute__((cleanup(census_free))) struct census
#define NO_CENSUS ((struct census){ .state = -1 })

/* Asks the sources of `which`, which ends with NULL. One that fails is a problem, and no failure of the census. Unlike
 * a listing of records, it repairs nothing. `question` is borrowed. */
int census_take(struct census *census, const struct source *const *which, const json_t *question, cordon_error *error);
void census_free(struct census *census);
void census_note_problem(struct census *census, const char *kind, const char *message);

size_t census_count(const struct census *census, const struct source *source, enum standing standing);
/* What counts against a capacity: long-lived sandboxes, and one-shot runs for other machines. */
json_int_t census_count_live(const struct census *census);
/* {kind, name, place, sandbox, created_at, age_s, standing, reason} */
json_t *counted_json(const struct counted *counted, int64_t now_ms);
/* Refuses all but an orphan. */
int census_remove(struct census *census, const struct counted *counted, cordon_error *error);

extern const struct source source_sandboxes, source_stages, source_folders, source_containers, source_pods,
    source_stacks;
