#include "providers/container/helper/container_list.h"

#include "base/scope.h"
#include "base/text.h"
#include "providers/common/json_lookup.h"
#include "providers/container/engine.h"
#include "store/lease.h"

enum { MAX_LISTED = 4096, MAX_TEXT_BYTES = 256 };

/* Anyone who can use the engine chooses these, and the answer must fit in a message. */
static json_t *short_text(const char *text)
{
    char part[MAX_TEXT_BYTES];
    text_print(part, sizeof(part), "%s", text ? text : "");
    return json_text(part);
}

static json_t *describe(const json_t *record)
{
    static const char *const wanted[] = { LABEL_OWNER, LABEL_LEASE, "com.docker.compose.project" };
    const char *name = json_string_value(json_array_get(json_object_get(record, "Names"), 0));
    json_t *labels = json_object();
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        const char *value = json_member_text(json_object_get(record, "Labels"), wanted[i]);
        if (value)
            json_object_set_new(labels, wanted[i], short_text(value));
    }
    return json_pack("{so so sI so}", "id", short_text(json_member_text(record, "Id")), "name",
                     short_text(name && name[0] == '/' ? name + 1 : name), "created", json_number_at(record, "Created"),
                     "labels", labels);
}

/* A stack's containers that are not services are named STACK.PURPOSE, and go with the stack as the services do. */
static bool is_utility_container(const json_t *record)
{
    const char *name = json_string_value(json_array_get(json_object_get(record, "Names"), 0));
    const char *stack = json_member_text(json_object_get(record, "Labels"), LABEL_STACK);
    const char *rest = name && name[0] && stack ? text_after(name + 1, stack) : NULL;
    return rest && rest[0] == '.';
}

json_t *container_list(struct engine_api *api, cordon_error *error)
{
    AUTO_ENGINE_CALL all = { 0 };
    if (engine_api_call(api, &all, error, "/containers/json?all=1") < 0)
        return NULL;
    if (!json_is_array(all.answer)) {
        error_set(error, CORDON_ERROR_UNAVAILABLE, "the engine at %s gave no list of containers", api->address);
        return NULL;
    }
    json_t *owned = json_array();
    json_int_t running = 0;
    for (size_t i = 0; i < json_array_size(all.answer); i++) {
        const json_t *record = json_array_get(all.answer, i);
        running += text_equal(json_member_text(record, "State"), "running");
        if (json_member_text(json_object_get(record, "Labels"), LABEL_OWNER) && !is_utility_container(record) &&
            json_array_size(owned) < MAX_LISTED)
            json_array_append_new(owned, describe(record));
    }
    return json_pack("{so sI sI so}", "engine", json_text(api->product), "total",
                     (json_int_t)json_array_size(all.answer), "running", running, "containers", owned);
}
