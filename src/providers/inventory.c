#include "fleet/tally.h"

#include "base/scope.h"
#include "base/text.h"

#include <fcntl.h>

/* What runs goes before the folders that it may be using. */
const struct source *const sources[] = { &source_stacks, &source_containers, &source_pods, &source_sandboxes,
                                         &source_stages, &source_folders,    NULL };

static const char *const standing_names[] = { "in_use", "orphaned", "kept", "foreign" };

int census_state(const struct census *census)
{
    return census->state;
}

static const char *hold(struct census *census, const char *text)
{
    if (text)
        strings_add(&census->held, text);
    return text && !census->held.failed ? census->held.items[census->held.count - 1] : NULL;
}

static enum standing judge(const struct census *census, const struct thing *thing, const char **reason)
{
    *reason = NULL;
    if (thing->in_state_folder) {
        *reason = thing->kept ? thing->kept : thing->abandoned;
        return thing->kept ? STANDING_KEPT : thing->abandoned ? STANDING_ORPHANED : STANDING_IN_USE;
    }
    if (!text_equal(thing->owner, census->owner) || !thing->lease || !thing->lease[0]) {
        *reason = "it belongs to another user, state folder or machine";
        return STANDING_FOREIGN;
    }
    if (lease_is_held(census->state, thing->lease))
        return STANDING_IN_USE;
    *reason = "the process that owned it has gone";
    return STANDING_ORPHANED;
}

void census_add(struct census *census, const struct thing *thing)
{
    if (!thing->name)
        return;
    struct counted *counted =
        census->count < CENSUS_MAX_THINGS ? array_append(&census->items, &census->count, sizeof(*counted)) : NULL;
    if (!counted) {
        census->overflowed = true;
        return;
    }
    counted->source = census->current;
    counted->thing = *thing;
    struct thing *own = &counted->thing;
    const char **texts[] = { &own->name,  &own->place,     &own->sandbox, &own->owner,
                             &own->lease, &own->abandoned, &own->kept };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = hold(census, *texts[i]);
    counted->standing = judge(census, own, &counted->reason);
}

void census_note_problem(struct census *census, const char *kind, const char *message)
{
    AUTO_FREE char *line = text_format("cannot list each %s: %s", kind, message);
    json_array_append_new(census->problems, json_text(line ? line : message));
}

int census_take(struct census *census, const struct source *const *which, const json_t *question, cordon_error *error)
{
    *census = (struct census){ .state = state_open(error), .engines = json_array(), .problems = json_array() };
    census->work_dir = json_member_text(question, "work_dir");
    int status = census->state < 0 ? census->state : lease_owner(census->state, census->owner, error);
    if (status < 0)
        return status;
    bool has_database = faccessat(census->state, "cordon.db", F_OK, 0) == 0 || errno != ENOENT;
    if (has_database && !(census->store = store_open(error)))
        return -CORDON_ERROR_SYSTEM;
    for (; (census->current = *which); which++) {
        cordon_error cause;
        if (census->current->list(census, &cause) < 0)
            census_note_problem(census, census->current->kind, cause.message);
    }
    if (census->overflowed)
        json_array_append_new(census->problems,
                              json_sprintf("only the first %d things were looked at", CENSUS_MAX_THINGS));
    return census->held.failed || !census->engines || !census->problems ? fail_memory(error) : 0;
}

void census_free(struct census *census)
{
    store_close(census->store);
    close_fd(&census->state);
    free(census->items);
    json_decref(census->engines);
    json_decref(census->problems);
    strings_free(&census->held);
    *census = NO_CENSUS;
}

size_t census_count(const struct census *census, const struct source *source, enum standing standing)
{
    size_t count = 0;
    for (size_t i = 0; i < census->count; i++)
        count += (!source || census->items[i].source == source) && census->items[i].standing == standing;
    return count;
}

json_int_t census_count_live(const struct census *census)
{
    size_t count = census_count(census, &source_sandboxes, STANDING_IN_USE) + run_leases_count(census->state);
    return (json_int_t)count;
}

json_t *counted_json(const struct counted *counted, int64_t now_ms)
{
    const struct thing *thing = &counted->thing;
    int64_t born_ms = thing->created_at_ms;
    return json_pack("{ss so so so so so ss so}", "kind", counted->source->kind, "name", json_text(thing->name),
                     "place", json_text(thing->place), "sandbox", json_text(thing->sandbox), "created_at",
                     born_ms > 0 ? json_timestamp(born_ms) : json_null(), "age_s",
                     born_ms > 0 ? json_integer(now_ms > born_ms ? (now_ms - born_ms) / 1000 : 0) : json_null(),
                     "standing", standing_names[counted->standing], "reason", json_text(counted->reason));
}

int census_remove(struct census *census, const struct counted *counted, cordon_error *error)
{
    const struct thing *thing = &counted->thing;
    if (counted->standing != STANDING_ORPHANED || (thing->lease && lease_is_held(census->state, thing->lease)))
        return fail(error, CORDON_ERROR_CONFLICT, "it is in use");
    return counted->source->remove(census, thing, error);
}
