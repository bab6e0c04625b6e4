/* cordon-compose: serves one request of a keeper's. See providers/compose/compose.h. */
#include "base/path.h"
#include "base/scope.h"
#include "os/helper.h"
#include "os/places.h"
#include "providers/common/helper_link.h"
#include "providers/common/json_lookup.h"
#include "providers/compose/helper/down.h"
#include "providers/compose/helper/pause.h"
#include "providers/compose/helper/service_exec.h"
#include "providers/compose/helper/stack.h"
#include "providers/compose/helper/up.h"
#include "providers/container/helper/engine_info.h"

enum { OLDEST_MINOR_VERSION = 41 }; /* of the engine that brought bridges without an address on the host */

static int ask_info(struct engine_api *api, struct engine_info *info, cordon_error *error)
{
    if (api->is_podman || api->minor_version < OLDEST_MINOR_VERSION)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "a stack needs Docker 20.10 or later, and the engine at %s is %s",
                    api->address, api->product);
    return engine_info_ask(api, info, error);
}

static json_t *possible_limits(const struct engine_info *info, const json_t *limits)
{
    return json_pack("{sI sI sI}", "memory_bytes", info->limits_memory * json_number_at(limits, "memory_bytes"),
                     "milli_cpus", info->limits_cpus * json_number_at(limits, "milli_cpus"), "pids",
                     info->limits_pids * json_number_at(limits, "pids"));
}

static json_t *examine(struct engine_api *api, const json_t *request, cordon_error *error)
{
    struct engine_info info;
    return ask_info(api, &info, error) < 0 ? NULL : possible_limits(&info, json_object_get(request, "limits"));
}

static json_t *bring_up(struct stack *stack, json_t *request, cordon_error *error)
{
    struct engine_info info;
    if (ask_info(stack->api, &info, error) < 0 ||
        json_object_set_new(request, "limits", possible_limits(&info, json_object_get(request, "limits"))) < 0)
        return NULL;
    if (chdir(json_member_text(request, "folder")) < 0) {
        error_set_errno(error, "enter '%s'", json_member_text(request, "folder"));
        return NULL;
    }
    /* A rootless engine's root is the caller. */
    stack->uid = info.rootless ? 0 : geteuid();
    stack->gid = info.rootless ? 0 : getegid();
    return up_stack(stack, error);
}

static int run_stack(struct engine_api *api, json_t *request, cordon_error *error)
{
    AUTO_JSON json_t *images = json_object();
    AUTO_JSON json_t *parents = json_object();
    struct stack stack = { api,
                           request,
                           json_member_text(request, "name"),
                           json_object_get(request, "services"),
                           .images = images,
                           .parents = parents };
    uint16_t type;
    helper_link_answer(bring_up(&stack, request, error), error);
    json_decref(helper_link_next_request(&type));
    down_restore_owner(&stack);
    return down_stack(api, stack.name, error);
}

static json_t *set_paused(struct engine_api *api, const json_t *request, cordon_error *error)
{
    bool paused = json_is_true(json_object_get(request, "paused"));
    return pause_stack(api, json_member_text(request, "name"), paused, error) < 0 ? NULL : json_object();
}

/* Makes the certificates' folder absolute, since this process changes folder and Compose has another home. */
static void pin_certificates(void)
{
    const char *stated = getenv("DOCKER_CERT_PATH");
    char usual[PATH_MAX] = "";
    char path[PATH_MAX];
    if (place_home(path, NULL) == 0)
        path_join(usual, path, ".docker");
    if (getenv("DOCKER_TLS_VERIFY") && realpath(stated && stated[0] ? stated : usual, path))
        setenv("DOCKER_CERT_PATH", path, 1);
}

/* The status is not 0 if a stack was left behind. */
int compose_main(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    cordon_error error = { .code = CORDON_ERROR_SYSTEM, .message = "out of memory" };
    uint16_t type;
    AUTO_JSON json_t *request = helper_link_accept(&type);
    if (!json_member_text(request, "address"))
        return 2;
    pin_certificates();
    AUTO(engine_api_close) struct engine_api api;
    if (engine_api_open(&api, json_member_text(request, "address"), &error) < 0)
        helper_link_answer(NULL, &error);
    else if (type == ENGINE_RUN)
        return run_stack(&api, request, &error) < 0;
    else if (type == COMPOSE_ENTER)
        service_exec_relay(&api, request, &error);
    else if (type == ENGINE_EXAMINE)
        helper_link_answer(examine(&api, request, &error), &error);
    else if (type == COMPOSE_LIST)
        helper_link_answer(down_list_stacks(&api, &error), &error);
    else if (type == COMPOSE_PAUSE)
        helper_link_answer(set_paused(&api, request, &error), &error);
    else if (type == ENGINE_REMOVE)
        helper_link_answer(down_stack(&api, json_member_text(request, "name"), &error) < 0 ? NULL : json_object(),
                           &error);
    return 0;
}
