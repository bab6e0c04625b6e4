#include "providers/compose/helper/networks.h"

#include "base/scope.h"
#include "base/text.h"
#include "providers/compose/helper/stack.h"
#include "providers/compose/helper/utility_container.h"

#include <string.h>

#define CARRIER "networks"
#define NOBODY "65534:65534"

/* No address on the host's side of a bridge. */
#define NO_HOST_ADDRESS "com.docker.network.bridge.inhibit_ipv4"

enum { BRIDGE_ID_LENGTH = 12 };

/* The engine's own pools hold some 30 networks. 240.0.0.0/4 is in nobody's use, and has 2^25 of these. */
static json_t *unused_subnet(cordon_error *error)
{
    char digits[8 + 1];
    if (text_random(digits, sizeof(digits), error) < 0)
        return NULL;
    unsigned long bits = strtoul(digits, NULL, 16);
    return json_sprintf("%lu.%lu.%lu.%lu/29", 240 + (bits >> 24) % 15, bits >> 16 & 0xff, bits >> 8 & 0xff,
                        bits & 0xf8);
}

static int make_parent(const struct stack *stack, const char *network, cordon_error *error)
{
    AUTO_JSON json_t *body =
        json_pack("{so ss sb sb s{ss} s{s[{so}]} sO}", "Name", json_sprintf("%s.%s", stack->name, network), "Driver",
                  "bridge", "Internal", true, "EnableIPv6", false, "Options", NO_HOST_ADDRESS, "true", "IPAM", "Config",
                  "Subnet", unused_subnet(error), "Labels", json_object_get(stack->request, "labels"));
    AUTO_ENGINE_CALL create = { .method = "POST", .body = body };
    int status = body ? engine_api_call(stack->api, &create, error, "/networks/create") : fail_memory(error);
    const char *id = json_member_text(create.answer, "Id");
    if (status < 0 || !id)
        return status < 0 ? status : fail(error, CORDON_ERROR_UNAVAILABLE, "the engine made a network without an id");
    json_t *interface = json_sprintf("br-%.*s", BRIDGE_ID_LENGTH, id);
    return json_object_set_new(stack->parents, network, interface) < 0 ? fail_memory(error) : 0;
}

static int join_carrier(const struct stack *stack, const char *network, cordon_error *error)
{
    if (json_object_size(stack->parents) == 1)
        return utility_container_create(stack, CARRIER, NOBODY, json_pack("[s]", "idle"),
                                        json_pack("{so s{ss}}", "NetworkMode",
                                                  json_sprintf("%s.%s", stack->name, network), "Sysctls",
                                                  "net.ipv4.ip_forward", "0"),
                                        error);
    AUTO_JSON json_t *body = json_pack("{ss+}", "Container", stack->name, "." CARRIER);
    AUTO_ENGINE_CALL join = { .method = "POST", .body = body };
    return body ? engine_api_call(stack->api, &join, error, "/networks/%s.%s/connect", stack->name, network)
                : fail_memory(error);
}

int networks_prepare(const struct stack *stack, cordon_error *error)
{
    const char *name;
    json_t *service;
    json_object_foreach (stack->services, name, service) {
        const char *network;
        json_t *aliases;
        json_object_foreach (json_object_get(service, "networks"), network, aliases) {
            int status;
            if (!json_object_get(stack->parents, network) && ((status = make_parent(stack, network, error)) < 0 ||
                                                              (status = join_carrier(stack, network, error)) < 0))
                return status;
        }
    }
    return json_object_size(stack->parents) ? utility_container_start(stack, CARRIER, error) : 0;
}

static bool is_internal(const json_t *record, const char *driver, const char *option, const char *value)
{
    return json_is_true(json_object_get(record, "Internal")) && !json_is_true(json_object_get(record, "EnableIPv6")) &&
           text_equal(json_member_text(record, "Driver"), driver) &&
           text_equal(json_member_text(json_object_get(record, "Options"), option), value);
}

int networks_inspect(const struct stack *stack, cordon_error *error)
{
    const char *name;
    json_t *interface;
    json_object_foreach (stack->parents, name, interface) {
        AUTO_ENGINE_CALL network = { 0 };
        AUTO_ENGINE_CALL parent = { 0 };
        int status = engine_api_call(stack->api, &network, error, "/networks/%s_%s", stack->name, name);
        if (status < 0 ||
            (status = engine_api_call(stack->api, &parent, error, "/networks/%s.%s", stack->name, name)) < 0)
            return status;
        if (!is_internal(network.answer, "macvlan", "parent", json_string_value(interface)) ||
            !is_internal(parent.answer, "bridge", NO_HOST_ADDRESS, "true"))
            return fail(error, CORDON_ERROR_UNAVAILABLE, "the engine did not make the network '%s' an internal one",
                        name);
    }
    return 0;
}

void networks_complete_loopbacks(const struct stack *stack)
{
    const char *name;
    json_t *service;
    cordon_error ignored;
    json_object_foreach (stack->services, name, service) {
        if (json_object_size(json_object_get(service, "networks")) || json_object_get(service, "completes"))
            continue;
        AUTO_FREE char *purpose = text_format("loopback.%s", name);
        if (purpose &&
            utility_container_create(stack, purpose, "0:0", json_pack("[s]", "loopback"),
                                     json_pack("{so s[s] sb}", "NetworkMode",
                                               json_sprintf("container:%s-%s", stack->name, name), "CapAdd",
                                               "NET_ADMIN", "AutoRemove", true),
                                     &ignored) == 0 &&
            utility_container_start(stack, purpose, &ignored) == 0)
            utility_container_wait(stack, purpose);
    }
}
