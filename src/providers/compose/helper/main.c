/* cordon-compose: serves one request of a keeper's. See providers/compose/compose.h. */
#include "base/path.h"
#include "base/progress.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/helper.h"
#include "os/places.h"
#include "providers/compose/helper/helper.h"
#include "providers/container/helper/attach_stream.h"
#include "providers/container/helper/control.h"
#include "providers/container/helper/engine_info.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

enum { OLDEST_MINOR_VERSION = 41 }; /* of the engine that brought bridges without an address on the host */

static int ask_traits(struct api *api, struct traits *traits, cordon_error *error)
{
    if (api->is_podman || api->minor_version < OLDEST_MINOR_VERSION)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "a stack needs Docker 20.10 or later, and the engine at %s is %s",
                    api->address, api->product);
    return traits_ask(api, traits, error);
}

static json_t *possible_limits(const struct traits *traits, const json_t *limits)
{
    return json_pack("{sI sI sI}", "memory_bytes", traits->limits_memory * number_of(limits, "memory_bytes"),
                     "milli_cpus", traits->limits_cpus * number_of(limits, "milli_cpus"), "pids",
                     traits->limits_pids * number_of(limits, "pids"));
}

static json_t *examine(struct api *api, const json_t *request, cordon_error *error)
{
    struct traits traits;
    return ask_traits(api, &traits, error) < 0 ? NULL : possible_limits(&traits, json_object_get(request, "limits"));
}

static json_t *bring_up(struct stack *stack, json_t *request, cordon_error *error)
{
    struct traits traits;
    if (ask_traits(stack->api, &traits, error) < 0 ||
        json_object_set_new(request, "limits", possible_limits(&traits, json_object_get(request, "limits"))) < 0)
        return NULL;
    if (chdir(json_member_text(request, "folder")) < 0) {
        error_set_errno(error, "enter '%s'", json_member_text(request, "folder"));
        return NULL;
    }
    /* A rootless engine's root is the caller. */
    stack->uid = traits.rootless ? 0 : geteuid();
    stack->gid = traits.rootless ? 0 : getegid();
    return stack_up(stack, error);
}

static int keep_stack(struct api *api, json_t *request, cordon_error *error)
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
    control_answer(bring_up(&stack, request, error), error);
    json_decref(control_receive(&type));
    stack_give_back(&stack);
    return stack_down(api, stack.name, error);
}

static CURL *start_guest(struct api *api, const json_t *request, cordon_error *error)
{
    const char *guest = json_member_text(request, "guest");
    AUTO_JSON json_t *body = json_pack("{s[s+ sss] sO* ss sb sb sb}", "Cmd", guest, SERVICE_INIT_SUFFIX, "guest", guest,
                                       "stream", "User", json_object_get(request, "user"), "WorkingDir", "/",
                                       "AttachStdin", true, "AttachStdout", true, "AttachStderr", true);
    AUTO_CALL call = { .method = "POST", .body = body };
    char path[256];
    if (!body || api_call(api, &call, error, "/containers/%s/exec", json_member_text(request, "container")) < 0)
        return NULL;
    text_print(path, sizeof(path), "/exec/%s/start", json_member_text(call.answer, "Id"));
    return api_hijack(api, path, "{\"Detach\":false,\"Tty\":false}", error);
}

static json_t *explain(struct api *api, const json_t *request, const char *complaint)
{
    AUTO_CALL call = { .timeout_s = ENGINE_GREETING_TIMEOUT_S };
    cordon_error cause;
    /* The guest's stream may end before the engine has noted the container's end. */
    AUTO_CALL wait = { .method = "POST", .timeout_s = 2 };
    api_call(api, &wait, NULL, "/containers/%s/wait", json_member_text(request, "container"));
    int status = api_call(api, &call, &cause, "/containers/%s/json", json_member_text(request, "container"));
    const json_t *state = json_object_get(call.answer, "State");
    const char *service = json_member_text(request, "service");
    bool ended = status == 0 && !json_is_true(json_object_get(state, "Running"));
    bool out_of_memory = ended && json_is_true(json_object_get(state, "OOMKilled"));
    int said = (int)strcspn(complaint, "\r\n");
    AUTO_FREE char *message =
        status < 0 ? text_format("the service '%s' has gone: %s", service, cause.message)
        : ended
            ? text_format("the service '%s' ended with the status %lld%s", service, number_of(state, "ExitCode"),
                          out_of_memory ? ", out of memory" : "")
            : text_format("the guest in the service '%s' has ended%s%.*s", service, said ? ": " : "", said, complaint);
    return json_pack("{so sb}", "message", json_text(message), "out_of_memory", out_of_memory);
}

static void relay_guest(struct api *api, const json_t *request, cordon_error *error)
{
    static struct relay relay;
    uint16_t type = 0;
    relay.attachment = chdir("/") < 0 ? NULL : start_guest(api, request, error);
    control_answer(relay.attachment ? json_object() : NULL, error);
    if (!relay.attachment)
        return;
    bool guest_ended = attach_stream_relay(&relay);
    close(ENGINE_WIRE_FD);
    libcurl.easy_cleanup(relay.attachment);
    json_decref(control_receive(&type));
    if (type == ENGINE_EXPLAIN)
        control_answer(guest_ended ? explain(api, request, relay.complaint) : json_object(), error);
}

/* Both this process and Compose look for them from elsewhere, and Compose has another home. */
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
    /* Whatever ends the keeper along with its whole service must leave time to remove the stack. */
    static const int ignored[] = { SIGPIPE, SIGHUP, SIGINT, SIGTERM };
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        (void)signal(ignored[i], SIG_IGN);
    cordon_error error = { .code = CORDON_ERROR_SYSTEM, .message = "out of memory" };
    uint16_t type = 0;
    AUTO_JSON json_t *request = control_receive(&type);
    if (!json_member_text(request, "address")) {
        (void)fputs("cordon-compose is started by Cordon, and not by hand\n", stderr);
        return 2;
    }
    progress_listen(control_tell_progress, NULL);
    pin_certificates();
    AUTO(api_close) struct api api;
    if (api_open(&api, json_member_text(request, "address"), &error) < 0)
        control_answer(NULL, &error);
    else if (type == ENGINE_RUN)
        return keep_stack(&api, request, &error) < 0;
    else if (type == COMPOSE_ENTER)
        relay_guest(&api, request, &error);
    else if (type == ENGINE_EXAMINE)
        control_answer(examine(&api, request, &error), &error);
    else if (type == COMPOSE_LIST)
        control_answer(stacks_list(&api, &error), &error);
    else if (type == ENGINE_REMOVE)
        control_answer(stack_down(&api, json_member_text(request, "name"), &error) < 0 ? NULL : json_object(), &error);
    return 0;
}
