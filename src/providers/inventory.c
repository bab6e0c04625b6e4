#include "providers/inventory.h"

#include "base/scope.h"
#include "base/text.h"

#include <fcntl.h>

static const char *const resource_state_names[] = { "in_use", "orphaned", "kept", "foreign" };

static const char *keep_text(struct inventory *inventory, const char *text)
{
    if (text)
        strings_add(&inventory->texts, text);
    return text && !inventory->texts.failed ? inventory->texts.items[inventory->texts.count - 1] : NULL;
}

static enum resource_state classify(const struct inventory *inventory, const struct resource *resource,
                                    const char **reason)
{
    *reason = NULL;
    if (resource->in_state_folder) {
        *reason = resource->kept ? resource->kept : resource->abandoned;
        return resource->kept ? RESOURCE_KEPT : resource->abandoned ? RESOURCE_ORPHANED : RESOURCE_IN_USE;
    }
    if (!text_equal(resource->owner, inventory->owner) || !resource->lease || !resource->lease[0]) {
        *reason = "it belongs to another user, state folder or machine";
        return RESOURCE_FOREIGN;
    }
    if (lease_is_held(inventory->state, resource->lease))
        return RESOURCE_IN_USE;
    *reason = "the process that owned it has gone";
    return RESOURCE_ORPHANED;
}

void inventory_add(struct inventory *inventory, const struct resource *resource)
{
    if (!resource->name)
        return;
    struct inventory_item *item = inventory->count < INVENTORY_MAX_RESOURCES
                                      ? array_append(&inventory->items, &inventory->count, sizeof(*item))
                                      : NULL;
    if (!item) {
        inventory->overflowed = true;
        return;
    }
    item->source = inventory->current;
    item->resource = *resource;
    struct resource *own = &item->resource;
    const char **fields[] = { &own->name,  &own->place,     &own->sandbox, &own->owner,
                              &own->lease, &own->abandoned, &own->kept };
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        *fields[i] = keep_text(inventory, *fields[i]);
    item->state = classify(inventory, own, &item->reason);
}

void inventory_note_problem(struct inventory *inventory, const char *kind, const char *message)
{
    AUTO_FREE char *line = text_format("cannot list each %s: %s", kind, message);
    json_array_append_new(inventory->problems, json_text(line ? line : message));
}

int inventory_take(struct inventory *inventory, const struct inventory_source *const *which, const json_t *question,
                   cordon_error *error)
{
    *inventory =
        (struct inventory){ .state = state_folder_open(error), .engines = json_array(), .problems = json_array() };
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
                              json_sprintf("only the first %d resources were looked at", INVENTORY_MAX_RESOURCES));
    return inventory->texts.failed || !inventory->engines || !inventory->problems ? fail_memory(error) : 0;
}

void inventory_free(struct inventory *inventory)
{
    store_close(inventory->store);
    close_fd(&inventory->state);
    free(inventory->items);
    json_decref(inventory->engines);
    json_decref(inventory->problems);
    strings_free(&inventory->texts);
    *inventory = NO_INVENTORY;
}

size_t inventory_count(const struct inventory *inventory, const struct inventory_source *source,
                       enum resource_state state)
{
    size_t count = 0;
    for (size_t i = 0; i < inventory->count; i++)
        count += (!source || inventory->items[i].source == source) && inventory->items[i].state == state;
    return count;
}

json_t *inventory_item_json(const struct inventory_item *item, int64_t now_ms)
{
    const struct resource *resource = &item->resource;
    int64_t born_ms = resource->created_at_ms;
    return json_pack("{ss so so so so so ss so}", "kind", item->source->kind, "name", json_text(resource->name),
                     "place", json_text(resource->place), "sandbox", json_text(resource->sandbox), "created_at",
                     born_ms > 0 ? json_timestamp(born_ms) : json_null(), "age_s",
                     born_ms > 0 ? json_integer(now_ms > born_ms ? (now_ms - born_ms) / 1000 : 0) : json_null(),
                     "standing", resource_state_names[item->state], "reason", json_text(item->reason));
}

int inventory_remove(struct inventory *inventory, const struct inventory_item *item, cordon_error *error)
{
    const struct resource *resource = &item->resource;
    if (item->state != RESOURCE_ORPHANED || (resource->lease && lease_is_held(inventory->state, resource->lease)))
        return fail(error, CORDON_ERROR_CONFLICT, "it is in use");
    return item->source->remove(inventory, resource, error);
}
