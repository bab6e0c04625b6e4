#include "fleet/status/host_status.h"

#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "fleet/status/host_load.h"
#include "fleet/status/state_inventory.h"
#include "os/clock.h"

static json_t *counts(const struct inventory *inventory)
{
    json_int_t containers = 0;
    json_int_t running = 0;
    size_t index;
    json_t *engine;
    json_array_foreach (inventory->engines, index, engine) {
        containers += json_integer_value(json_object_get(engine, "containers"));
        running += json_integer_value(json_object_get(engine, "running"));
    }
    bool known = json_array_size(inventory->engines) > 0;
    return json_pack("{sI so so sI}", "sandboxes", state_inventory_count_live(inventory), "containers",
                     known ? json_integer(containers) : json_null(), "running_containers",
                     known ? json_integer(running) : json_null(), "orphans",
                     (json_int_t)inventory_count(inventory, NULL, RESOURCE_ORPHANED));
}

json_t *host_status_report(const json_t *request, cordon_error *error)
{
    AUTO_INVENTORY inventory = NO_INVENTORY;
    if (state_inventory_take_all(&inventory, request, error) < 0)
        return NULL;
    AUTO_JSON json_t *status = host_load_json(inventory.state);
    json_t *items = json_array();
    int64_t now_ms = clock_wall_ms();
    for (size_t i = 0; i < inventory.count; i++)
        json_array_append_new(items, inventory_item_json(&inventory.items[i], now_ms));
    json_t *rest = json_pack("{so sO so sO}", "counts", counts(&inventory), "engines", inventory.engines, "inventory",
                             items, "problems", inventory.problems);
    return json_object_update_new(status, rest) == 0 ? take_pointer(&status) : NULL;
}

static json_t *describe_old(const struct inventory_item *item, int64_t now_ms, int64_t age_ms)
{
    char age[QUANTITY_TEXT_SIZE];
    json_t *json = inventory_item_json(item, now_ms);
    json_object_set_new(json, "reason",
                        json_sprintf("older than %s; %s", format_duration((uint64_t)age_ms, age),
                                     item->reason ? item->reason : "it is still in use"));
    return json;
}

json_t *host_status_stale(const json_t *request, cordon_error *error)
{
    AUTO_INVENTORY inventory = NO_INVENTORY;
    if (state_inventory_take_all(&inventory, request, error) < 0)
        return NULL;
    int64_t age_ms = json_integer_value(json_object_get(request, "older_than_ms"));
    int64_t now_ms = clock_wall_ms();
    json_t *items = json_array();
    for (size_t i = 0; i < inventory.count; i++) {
        const struct inventory_item *item = &inventory.items[i];
        if (item->state == RESOURCE_ORPHANED)
            json_array_append_new(items, inventory_item_json(item, now_ms));
        else if (item->resource.created_at_ms > 0 && now_ms - item->resource.created_at_ms >= age_ms)
            json_array_append_new(items, describe_old(item, now_ms, age_ms));
    }
    return json_pack("{so sO}", "items", items, "problems", inventory.problems);
}

/* `stuck` has the leases of what would not go, whose folders must stay with it. */
static int reap(struct inventory *inventory, const struct inventory_item *item, struct strings *stuck,
                cordon_error *error)
{
    const char *lease = item->resource.lease;
    if (lease && strings_contain(stuck, lease))
        return fail(error, CORDON_ERROR_CONFLICT, "what it belongs to could not be removed");
    int status = inventory_remove(inventory, item, error);
    if (status < 0 && lease)
        strings_add(stuck, lease);
    return status;
}

json_t *host_status_reap(const json_t *request, cordon_error *error)
{
    AUTO_INVENTORY inventory = NO_INVENTORY;
    AUTO(strings_free) struct strings stuck = { 0 };
    if (state_inventory_take_all(&inventory, request, error) < 0)
        return NULL;
    bool apply = json_is_true(json_object_get(request, "apply"));
    int64_t now_ms = clock_wall_ms();
    json_t *items = json_array();
    for (size_t i = 0; i < inventory.count; i++) {
        cordon_error cause;
        if (inventory.items[i].state != RESOURCE_ORPHANED)
            continue;
        bool failed = apply && reap(&inventory, &inventory.items[i], &stuck, &cause) < 0;
        json_t *json = inventory_item_json(&inventory.items[i], now_ms);
        json_object_set_new(json, "outcome", json_string(failed ? "failed" : apply ? "removed" : "would_remove"));
        json_object_set_new(json, "error", json_text(failed ? cause.message : NULL));
        json_array_append_new(items, json);
    }
    return json_pack("{so sO}", "items", items, "problems", inventory.problems);
}
