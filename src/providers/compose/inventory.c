#include "providers/compose/inventory.h"

#include "base/scope.h"
#include "providers/compose/compose.h"
#include "providers/container/engine_address.h"
#include "providers/inventory.h"

/* An engine that is named and does not answer is reported by the source of containers. */
static int list(struct inventory *inventory, cordon_error *error)
{
    struct engine_address address;
    const char *name;
    json_t *stack;
    if (engine_address_find(ENGINE_DOCKER, &address, NULL) < 0)
        return 0;
    AUTO_JSON json_t *stacks = engine_ask_once(COMPOSE_JOB, COMPOSE_LIST, address.text, json_object(), error);
    json_object_foreach (stacks, name, stack) {
        const json_t *labels = json_object_get(stack, "labels");
        /* The name is the lease, so that no label can make a live stack pass for a dead one's. */
        inventory_add(inventory,
                      &(struct resource){ .name = name,
                                          .place = address.text,
                                          .sandbox = json_member_text(labels, "cordon.sandbox"),
                                          .created_at_ms = json_integer_value(json_object_get(stack, "created_at_ms")),
                                          .owner = json_member_text(labels, LABEL_OWNER),
                                          .lease = name });
    }
    return stacks ? 0 : -error->code;
}

static int remove_stack(struct inventory *inventory, const struct resource *resource, cordon_error *error)
{
    (void)inventory;
    return compose_remove(resource->place, resource->name, error);
}

const struct inventory_source compose_inventory = { "stack", list, remove_stack };
