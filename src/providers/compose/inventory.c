/* Stacks, for `stale` and `reap-stale`. */
#include "base/scope.h"
#include "compose/compose.h"
#include "fleet/census.h"

/* An engine that is named and does not answer is reported by the source of containers. */
static int list(struct census *census, cordon_error *error)
{
    struct engine_address address;
    const char *name;
    json_t *stack;
    if (engine_locate(ENGINE_DOCKER, &address, NULL) < 0)
        return 0;
    AUTO_JSON json_t *stacks = compose_ask(COMPOSE_LIST, address.text, json_object(), error);
    json_object_foreach (stacks, name, stack) {
        const json_t *labels = json_object_get(stack, "labels");
        /* The name is the lease, so that no label can make a live stack pass for a dead one's. */
        census_add(census,
                   &(struct thing){ .name = name,
                                    .place = address.text,
                                    .sandbox = json_member_text(labels, "cordon.sandbox"),
                                    .created_at_ms = json_integer_value(json_object_get(stack, "created_at_ms")),
                                    .owner = json_member_text(labels, LABEL_OWNER),
                                    .lease = name });
    }
    return stacks ? 0 : -error->code;
}

static int remove_stack(struct census *census, const struct thing *thing, cordon_error *error)
{
    (void)census;
    return compose_remove(thing->place, thing->name, error);
}

const struct source source_stacks = { "stack", list, remove_stack };
