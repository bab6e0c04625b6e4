#include "providers/compose/helper/up.h"

#include "base/progress.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "providers/common/json_lookup.h"
#include "providers/compose/helper/compose_cli.h"
#include "providers/compose/helper/generate.h"
#include "providers/compose/helper/inspect.h"
#include "providers/compose/helper/networks.h"
#include "providers/compose/helper/stack.h"
#include "providers/container/engine_limits.h"
#include "providers/container/helper/image_pull.h"

#include <string.h>

enum { POLL_INTERVAL_MS = 100, LOG_TIMEOUT_S = 30 };

#define ARGUMENTS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* The service whose build gives this one its image, or NULL. */
static const char *builder_of(const struct stack *stack, const char *name, const json_t *service)
{
    const char *other_name;
    json_t *other;
    if (json_object_get(service, "build"))
        return name;
    json_object_foreach (stack->services, other_name, other)
        if (json_object_get(other, "build") &&
            json_equal(json_object_get(other, "image"), json_object_get(service, "image")))
            return other_name;
    return NULL;
}

static int build(const struct stack *stack, cordon_error *error)
{
    AUTO(buffer_free) struct buffer output = { 0 };
    AUTO_JSON json_t *file = generate_builds(stack);
    char memory[64];
    if (file && !json_object_size(json_object_get(file, "services")))
        return 0;
    progress_tell("building the stack's images");
    text_print(memory, sizeof(memory), "--memory=%lld",
               json_number_at(json_object_get(stack->request, "limits"), "memory_bytes"));
    int status = compose_cli_write("build", take_pointer(&file), error);
    if (status == 0)
        status = compose_cli_run(stack, "build", ARGUMENTS("build", "--force-rm", memory), STACK_BUILD_TIMEOUT_S,
                                 &output, error);
    if (status < 0)
        error_prefix(error, "cannot build the stack's images%s",
                     json_is_true(json_object_get(stack->request, "online_builds"))
                         ? ""
                         : " (with no network, unless --build-net full is given)");
    return status;
}

static int obtain_images(const struct stack *stack, bool built, cordon_error *error)
{
    const char *name;
    json_t *service;
    json_object_foreach (stack->services, name, service) {
        const char *builder = builder_of(stack, name, service);
        if (built != (builder != NULL))
            continue;
        AUTO_FREE char *own = builder ? generate_image_name(stack, builder) : NULL;
        if (builder && !own)
            return fail_memory(error);
        json_t *image = image_pull_if_missing(stack->api, own ? own : json_member_text(service, "image"), error);
        if (!image) {
            error_prefix(error, "service '%s'", name);
            return -error->code;
        }
        if (json_object_set_new(stack->images, name, image) < 0)
            return fail_memory(error);
        const json_t *config = json_object_get(image, "Config");
        const json_t *entrypoint = json_object_get(service, "entrypoint");
        if (!json_array_size(entrypoint) && !json_array_size(json_object_get(service, "command")) &&
            (entrypoint || !(json_array_size(json_object_get(config, "Entrypoint")) +
                             json_array_size(json_object_get(config, "Cmd")))))
            return fail(error, CORDON_ERROR_INVALID, "service '%s': neither it nor its image has a command", name);
    }
    return 0;
}

static int fail_ended(const struct stack *stack, const char *name, const json_t *state, cordon_error *error)
{
    AUTO(buffer_free) struct buffer log = { 0 };
    cordon_error ignored;
    if (compose_cli_run(stack, "stack", ARGUMENTS("logs", "--no-color", "--no-log-prefix", "--tail=10", name),
                        LOG_TIMEOUT_S, &log, &ignored) < 0)
        buffer_free(&log);
    /* Compose 1 begins with "Attaching to CONTAINER". */
    const char *output = log.size ? log.data : "";
    if (text_after(output, "Attaching to "))
        output = strchrnul(text_after(output, "Attaching to "), ' ');
    output += strspn(output, " ");
    return fail(error, CORDON_ERROR_SYSTEM, "the service '%s' ended with the status %lld%s%s%s", name,
                json_number_at(state, "ExitCode"),
                json_is_true(json_object_get(state, "OOMKilled")) ? ", out of memory" : "", output[0] ? ": " : "",
                output);
}

static int fail_unhealthy(const char *name, const json_t *health, cordon_error *error)
{
    const json_t *log = json_object_get(health, "Log");
    const json_t *last = json_array_get(log, json_array_size(log) - 1);
    const char *output = json_member_text(last, "Output") ? json_member_text(last, "Output") : "";
    int length = (int)strcspn(output, "\r\n");
    return fail(error, CORDON_ERROR_SYSTEM, "the service '%s' is unhealthy: its check exited with %lld%s%.*s", name,
                json_number_at(last, "ExitCode"), length ? ": " : "", length < 500 ? length : 500, output);
}

/* 1 if it is ready, 0 if it may yet be. */
static int check_service(const struct stack *stack, const char *name, const json_t *service, cordon_error *error)
{
    AUTO_JSON json_t *record = inspect_service(stack, name, error);
    if (!record)
        return -error->code;
    const json_t *state = json_object_get(record, "State");
    const json_t *health = json_object_get(state, "Health");
    bool completes = json_object_get(service, "completes");
    if (text_equal(json_member_text(state, "Status"), "created"))
        return 0;
    if (!json_is_true(json_object_get(state, "Running")))
        return completes && json_number_at(state, "ExitCode") == 0 ? 1 : fail_ended(stack, name, state, error);
    if (text_equal(json_member_text(health, "Status"), "unhealthy"))
        return fail_unhealthy(name, health, error);
    return !completes && (!json_is_object(health) || text_equal(json_member_text(health, "Status"), "healthy"));
}

/* `awaited` gets a service that is not ready yet, or NULL. */
static int check_services(const struct stack *stack, const char **awaited, cordon_error *error)
{
    const char *name;
    json_t *service;
    *awaited = NULL;
    json_object_foreach (stack->services, name, service) {
        int ready = check_service(stack, name, service, error);
        if (ready < 0)
            return ready;
        *awaited = ready || *awaited ? *awaited : name;
    }
    return 0;
}

/* Twice in a row, since a service that ends at once is running for a moment too. */
static int await_ready(const struct stack *stack, uint64_t deadline_ms, cordon_error *error)
{
    for (bool was_ready = false;;) {
        const char *awaited;
        int status = check_services(stack, &awaited, error);
        if (status < 0 || (was_ready && !awaited))
            return status;
        if (awaited && clock_now_ms() >= deadline_ms)
            return fail(error, CORDON_ERROR_TIMEOUT, "the service '%s' was not ready within %d s", awaited,
                        STACK_START_TIMEOUT_S);
        if ((status = compose_cli_pause(POLL_INTERVAL_MS, error)) < 0)
            return status;
        was_ready = !awaited;
    }
}

static int start(const struct stack *stack, cordon_error *error)
{
    AUTO(buffer_free) struct buffer output = { 0 };
    uint64_t deadline_ms = clock_now_ms() + STACK_START_TIMEOUT_S * 1000ULL;
    int status = compose_cli_write("create", generate_stack(stack, false), error);
    if (status < 0 || (status = compose_cli_write("stack", generate_stack(stack, true), error)) < 0 ||
        (status = compose_cli_run(stack, "create", ARGUMENTS("up", "--no-start"), STACK_START_TIMEOUT_S, &output,
                                  error)) < 0 ||
        (status = inspect_walls(stack, error)) < 0)
        return status;
    status = compose_cli_run(stack, "stack", ARGUMENTS("up", "--detach", "--no-recreate"), STACK_START_TIMEOUT_S,
                             &output, error);
    if (status == 0) {
        networks_complete_loopbacks(stack);
        return await_ready(stack, deadline_ms, error);
    }
    /* A service's own output says more than Compose's. */
    const char *awaited;
    cordon_error cause;
    if (status != -CORDON_ERROR_GONE && check_services(stack, &awaited, &cause) == -CORDON_ERROR_SYSTEM)
        *error = cause;
    return -error->code;
}

static json_t *describe_service(const json_t *record)
{
    const json_t *config = json_object_get(record, "Config");
    return json_pack("{sO sI so sO* sO* sO* sO*}", "id", json_object_get(record, "Id"), "pid",
                     json_number_at(json_object_get(record, "State"), "Pid"), "limits",
                     engine_limits_json(engine_limits_of_container(record)), "env", json_object_get(config, "Env"),
                     "user", json_object_get(config, "User"), "working_dir", json_object_get(config, "WorkingDir"),
                     "volumes", json_object_get(config, "Volumes"));
}

static json_t *describe(const struct stack *stack, cordon_error *error)
{
    AUTO_JSON json_t *answer = json_pack("{so so s{}}", "engine", json_text(stack->api->product), "user",
                                         json_sprintf("%u:%u", stack->uid, stack->gid), "services");
    for (void *at = json_object_iter(stack->services); at; at = json_object_iter_next(stack->services, at)) {
        AUTO_JSON json_t *record = inspect_service(stack, json_object_iter_key(at), error);
        if (!record)
            return NULL;
        if (json_object_set_new(json_object_get(answer, "services"), json_object_iter_key(at),
                                describe_service(record)) < 0) {
            error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
            return NULL;
        }
    }
    return take_pointer(&answer);
}

json_t *up_stack(const struct stack *stack, cordon_error *error)
{
    /* Compose 1 joins a container's further networks only as it starts it, so the walls are read twice. */
    if (obtain_images(stack, false, error) < 0 || build(stack, error) < 0 || obtain_images(stack, true, error) < 0 ||
        networks_prepare(stack, error) < 0 || start(stack, error) < 0 || inspect_walls(stack, error) < 0)
        return NULL;
    return describe(stack, error);
}
