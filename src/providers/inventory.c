#include "providers/inventory.h"

#include "base/scope.h"
#include "base/text.h"

#include <fcntl.h>

static const char *const standing_names[] = { "in_use", "orphaned", "kept", "foreign" };

static const char *hold(struct inventory *inventory, const char *text)
{
    if (text)
        strings_add(&inventory->held, text);
    return text && !inventory->held.failed ? inventory->held.items[inventory->held.count - 1] : NULL;
}

static enum standing judge(const struct inventory *inventory, const struct resource *resource, const char **reason)
{
    *reason = NULL;
    if (resource->in_state_folder) {
        *reason = resource->kept ? resource->kept : resource->abandoned;
        return resource->kept ? STANDING_KEPT : resource->abandoned ? STANDING_ORPHANED : STANDING_IN_USE;
    }
    if (!text_equal(resource->owner, inventory->owner) || !resource->lease || !resource->lease[0]) {
        *reason = "it belongs to another user, state folder or machine";
        return STANDING_FOREIGN;
    }
    if (lease_is_held(inventory->state, resource->lease))
        return STANDING_IN_USE;
    *reason = "the process that owned it has gone";
    return STANDING_ORPHANED;
}

void inventory_add(struct inventory *inventory, const struct resource *resource)
{
    if (!resource->name)
        return;
    struct counted *counted = inventory->count < INVENTORY_MAX_RESOURCES
                                  ? array_append(&inventory->items, &inventory->count, sizeof(*counted))
                                  : NULL;
    if (!counted) {
        inventory->overflowed = true;
        return;
    }
    counted->source = inventory->current;
    counted->resource = *resource;
    struct resource *own = &counted->resource;
    const char **texts[] = { &own->name,  &own->place,     &own->sandbox, &own->owner,
                             &own->lease, &own->abandoned, &own->kept };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = hold(inventory, *texts[i]);
    counted->standing = judge(inventory, own, &counted->reason);
}

void inventory_note_problem(struct inventory *inventory, const char *kind, const char *message)
{
    AUTO_FREE char *line = text_format("cannot list each %s: %s", kind, message);
    json_array_append_new(inventory->problems, json_text(line ? line : message));
}

int inventory_take(struct inventory *inventory, const struct inventory_source *const *which, const json_t *question,
                   cordon_error *error)
{
    *inventory = (struct inventory){ .state = state_open(error), .engines = json_array(), .problems = json_array() };
    inventory->work_dir = json_member_text(question, "work_dir");
    int status = inventory->state < 0 ? inventory->state : lease_owner(inventory->state, inventory->owner, error);
    if (status < 0)
        return status;
    bool has_database = faccessat(inventory->state, "cordon.db", F_OK, 0) == 0 || errno != ENOENT;
    if (has_database && !(inventory->store = store_open(error)))
        return -CORDON_ERROR_SYSTEM;
    for (; (inventory->current = *which); which++) {
        cordon_error cause;
        if (inventory->current->list(inventory, &cause) < 0)
            inventory_note_problem(inventory, inventory->current->kind, cause.message);
    }
    if (inventory->overflowed)
        json_array_append_new(inventory->problems,
                              json_sprintf("only the first %d things were looked at", INVENTORY_MAX_RESOURCES));
    return inventory->held.failed || !inventory->engines || !inventory->problems ? fail_memory(error) : 0;
}

void inventory_free(struct inventory *inventory)
{
    store_close(inventory->store);
    close_fd(&inventory->state);
    free(inventory->items);
    json_decref(inventory->engines);
    json_decref(inventory->problems);
    strings_free(&inventory->held);
    *inventory = NO_INVENTORY;
}

size_t inventory_count(const struct inventory *inventory, const struct inventory_source *source, enum standing standing)
{
    size_t count = 0;
    for (size_t i = 0; i < inventory->count; i++)
        count += (!source || inventory->items[i].source == source) && inventory->items[i].standing == standing;
    return count;
}

json_t *counted_json(const struct counted *counted, int64_t now_ms)
{
    const struct resource *resource = &counted->resource;
    int64_t born_ms = resource->created_at_ms;
    return json_pack("{ss so so so so so ss so}", "kind", counted->source->kind, "name", json_text(resource->name),
                     "place", json_text(resource->place), "sandbox", json_text(resource->sandbox), "created_at",
                     born_ms > 0 ? json_timestamp(born_ms) : json_null(), "age_s",
                     born_ms > 0 ? json_integer(now_ms > born_ms ? (now_ms - born_ms) / 1000 : 0) : json_null(),
                     "standing", standing_names[counted->standing], "reason", json_text(counted->reason));
}

int inventory_remove(struct inventory *inventory, const struct counted *counted, cordon_error *error)
{
    const struct resource *resource = &counted->resource;
    if (counted->standing != STANDING_ORPHANED || (resource->lease && lease_is_held(inventory->state, resource->lease)))
        return fail(error, CORDON_ERROR_CONFLICT, "it is in use");
    return counted->source->remove(inventory, resource, error);
}
