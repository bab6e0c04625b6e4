#include "providers/compose/helper/inspect.h"

#include "base/scope.h"
#include "base/text.h"
#include "providers/common/json_lookup.h"
#include "providers/compose/helper/networks.h"
#include "providers/compose/helper/stack.h"
#include "providers/compose/service_init.h"
#include "providers/container/engine_limits.h"

#include <string.h>

json_t *inspect_service(const struct stack *stack, const char *service, cordon_error *error)
{
    AUTO_ENGINE_CALL call = { 0 };
    if (engine_api_call(stack->api, &call, error, "/containers/%s-%s/json", stack->name, service) < 0)
        return NULL;
    if (!call.answer)
        error_set(error, CORDON_ERROR_UNAVAILABLE, "the engine's answer is not JSON");
    return take_pointer(&call.answer);
}

static bool has_only_its_capabilities(const json_t *host, const json_t *service)
{
    const json_t *added = json_object_get(host, "CapAdd");
    for (size_t i = 0; i < json_array_size(added); i++) {
        const char *name = json_string_value(json_array_get(added, i));
        if (!name ||
            !json_list_has(json_object_get(service, "capabilities"), text_after(name, "CAP_") ? name + 4 : name))
            return false;
    }
    return json_list_has(json_object_get(host, "CapDrop"), "ALL");
}

static bool has_only_its_networks(const struct stack *stack, const json_t *record, const json_t *service)
{
    const json_t *asked = json_object_get(service, "networks");
    json_t *joined = json_object_get(json_object_get(record, "NetworkSettings"), "Networks");
    if (!json_object_size(asked))
        return text_equal(json_member_text(json_object_get(record, "HostConfig"), "NetworkMode"), "none");
    for (void *at = json_object_iter(joined); at; at = json_object_iter_next(joined, at)) {
        const char *rest = text_after(json_object_iter_key(at), stack->name);
        if (!rest || rest[0] != '_' || !json_object_get(asked, rest + 1))
            return false;
    }
    return json_object_size(joined) > 0;
}

static bool was_asked_for(const json_t *made, const json_t *asked)
{
    for (size_t i = 0; i < json_array_size(asked); i++) {
        const json_t *mount = json_array_get(asked, i);
        if (json_equal(json_object_get(mount, "target"), json_object_get(made, "Destination")))
            return json_equal(json_object_get(mount, "source"), json_object_get(made, "Source")) &&
                   json_equal(json_object_get(mount, "writable"), json_object_get(made, "RW"));
    }
    return false;
}

/* That none is missing is for cordon-service-init to see. */
static bool has_only_its_binds(const json_t *record, const json_t *service)
{
    const json_t *made = json_object_get(record, "Mounts");
    for (size_t i = 0; i < json_array_size(made); i++)
        if (text_equal(json_member_text(json_array_get(made, i), "Type"), "bind") &&
            !was_asked_for(json_array_get(made, i), json_object_get(service, "mounts")))
            return false;
    return true;
}

static const char *missing_wall(const struct stack *stack, const json_t *record, const json_t *service)
{
    const json_t *host = json_object_get(record, "HostConfig");
    const char *first = text_after(json_member_text(record, "Path") ? json_member_text(record, "Path") : "",
                                   json_member_text(service, "guest"));
    const struct {
        bool holds;
        const char *name;
    } walls[] = {
        { !json_is_true(json_object_get(host, "Privileged")) && has_only_its_capabilities(host, service) &&
              json_list_has(json_object_get(host, "SecurityOpt"), "no-new-privileges:true"),
          "privileges" },
        { text_equal(json_member_text(host, "PidMode"), "") && text_equal(json_member_text(host, "IpcMode"), "private"),
          "namespaces" },
        { has_only_its_networks(stack, record, service) && !json_object_size(json_object_get(host, "PortBindings")),
          "networks" },
        { has_only_its_binds(record, service) && !json_array_size(json_object_get(host, "Devices")), "mounts" },
        { text_equal(first, SERVICE_INIT_SUFFIX) && !json_is_true(json_object_get(host, "Init")), "first process" },
    };
    for (size_t i = 0; i < COUNT_OF(walls); i++)
        if (!walls[i].holds)
            return walls[i].name;
    return NULL;
}

static int inspect_one(const struct stack *stack, const char *name, const json_t *service, cordon_error *error)
{
    AUTO_JSON json_t *record = inspect_service(stack, name, error);
    if (!record)
        return -error->code;
    AUTO_JSON json_t *limits = engine_limits_json(engine_limits_of_container(record));
    const char *missing = missing_wall(stack, record, service);
    const char *key;
    json_t *value;
    json_object_foreach (json_object_get(stack->request, "required"), key, value)
        if (json_integer_value(value) &&
            (!json_number_at(limits, key) || json_number_at(limits, key) > json_integer_value(value)))
            missing = "limits";
    if (missing)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "the engine did not give the service '%s' the %s it was asked to",
                    name, missing);
    return 0;
}

int inspect_walls(const struct stack *stack, cordon_error *error)
{
    const char *name;
    json_t *service;
    int status = networks_inspect(stack, error);
    json_object_foreach (stack->services, name, service)
        if (status == 0)
            status = inspect_one(stack, name, service, error);
    return status;
}
