#include "providers/compose/helper/utility_container.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/helper.h"
#include "providers/compose/helper/stack.h"
#include "providers/compose/service_init.h"

enum { WAIT_TIMEOUT_S = 120 };

int utility_container_create(const struct stack *stack, const char *name, const char *user, json_t *arguments,
                             json_t *settings, cordon_error *error)
{
    AUTO_JSON json_t *words = arguments;
    AUTO_JSON json_t *own = settings;
    AUTO_FREE char *init = text_format("/.%s" SERVICE_INIT_SUFFIX, stack->name);
    const json_t *image = json_object_iter_value(json_object_iter(stack->images));
    char program[PATH_MAX];
    int status = helper_program(SERVICE_INIT_JOB, program, error);
    if (status < 0)
        return status;
    AUTO_JSON json_t *body =
        json_pack("{sO s[s] sO ss ss s{s[s]} sO s{ss sb s[s] s[ss] s{ss} s[]}}", "Image", json_object_get(image, "Id"),
                  "Entrypoint", init, "Cmd", words, "User", user, "WorkingDir", "/", "Healthcheck", "Test", "NONE",
                  "Labels", json_object_get(stack->request, "labels"), "HostConfig", "NetworkMode", "none",
                  "ReadonlyRootfs", true, "CapDrop", "ALL", "SecurityOpt", "no-new-privileges:true", "label=disable",
                  "LogConfig", "Type", "none", "Mounts");
    json_t *host = json_object_get(body, "HostConfig");
    if (json_object_update(host, own) < 0 ||
        json_array_append_new(json_object_get(host, "Mounts"), json_pack("{ss ss ss sb}", "Type", "bind", "Source",
                                                                         program, "Target", init, "ReadOnly", true)) <
            0)
        return fail_memory(error);
    AUTO_ENGINE_CALL create = { .method = "POST", .body = body };
    return engine_api_call(stack->api, &create, error, "/containers/create?name=%s.%s", stack->name, name);
}

int utility_container_start(const struct stack *stack, const char *name, cordon_error *error)
{
    AUTO_ENGINE_CALL start = { .method = "POST" };
    return engine_api_call(stack->api, &start, error, "/containers/%s.%s/start", stack->name, name);
}

void utility_container_wait(const struct stack *stack, const char *name)
{
    AUTO_ENGINE_CALL wait = { .method = "POST", .timeout_s = WAIT_TIMEOUT_S };
    engine_api_call(stack->api, &wait, NULL, "/containers/%s.%s/wait", stack->name, name);
}
