#include "providers/container/helper/container.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/container_process.h"
#include "os/process.h"
#include "os/replacement_watch.h"
#include "providers/common/json_lookup.h"
#include "providers/container/engine.h"
#include "providers/container/engine_address.h"
#include "providers/container/engine_limits.h"
#include "providers/container/helper/create_request.h"

#include <poll.h>
#include <signal.h>
#include <string.h>

enum { EVENTS_TIMEOUT_MS = 3000, RETRY_PAUSE_MS = 5, OWN_REMOVAL_S = 2 };

#define NO_GVISOR "Docker has no runtime named runsc: install gVisor, run `runsc install` and restart Docker"

static int check_flavour(const struct engine_api *api, const json_t *description, cordon_error *error)
{
    json_int_t flavour = json_number_at(description, "flavour");
    if (flavour == ENGINE_PODMAN && !api->is_podman)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "the engine at %s is not Podman", api->address);
    /* Podman's service passes over a container's choice of runtime. */
    if (flavour == ENGINE_GVISOR && api->is_podman)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "gVisor needs Docker, and the engine at %s is Podman",
                    api->address);
    return 0;
}

json_t *container_possible_limits(struct engine_api *api, const json_t *description, cordon_error *error)
{
    struct engine_info info;
    if (check_flavour(api, description, error) < 0 || engine_info_ask(api, &info, error) < 0)
        return NULL;
    if (json_number_at(description, "flavour") == ENGINE_GVISOR && !info.has_gvisor) {
        error_set(error, CORDON_ERROR_UNAVAILABLE, NO_GVISOR);
        return NULL;
    }
    return json_pack("{si si si}", "memory_bytes", info.limits_memory, "milli_cpus", info.limits_cpus, "pids",
                     info.limits_pids);
}

static int create(struct container *container, const json_t *request, cordon_error *error)
{
    AUTO_ENGINE_CALL call = { .method = "POST", .body = request };
    container->created = time(NULL);
    int status = engine_api_call(container->api, &call, error, "/containers/create?name=%s", container->name);
    container->may_exist = call.status < 400;
    if (status == 0)
        return 0;
    if (strcasestr(error->message, "unknown") && strstr(error->message, "runsc"))
        return fail(error, CORDON_ERROR_UNAVAILABLE, NO_GVISOR);
    error_prefix(error, "cannot create the container%s",
                 strstr(error->message, "source path does not exist") ? " (the engine must see this host's files)"
                                                                      : "");
    return status;
}

static int launch(struct container *container, const json_t *request, cordon_error *error)
{
    AUTO_ENGINE_CALL start = { .method = "POST" };
    int status = create(container, request, error);
    if (status < 0)
        return status;
    container->attachment = engine_api_attach(container->api, container->name, error);
    if (!container->attachment)
        return -error->code;
    status = engine_api_call(container->api, &start, error, "/containers/%s/start", container->name);
    container->started = status == 0;
    if (status < 0)
        error_prefix(error, "cannot start the container");
    return status;
}

/* An engine mounts by path, some time after the plan checked that path. Another sandbox that shares the workspace could
 * swap in a link meanwhile, and swap it out again. So any change on the way to a source fails the launch. */
static int launch_watched(struct container *container, const json_t *request, const json_t *checks, cordon_error *error)
{
    AUTO(replacement_watch_close) struct replacement_watch watch;
    int status = replacement_watch_open(&watch, error);
    for (size_t i = 0; status == 0 && i < json_array_size(checks); i++) {
        const json_t *check = json_array_get(checks, i);
        status = replacement_watch_add(&watch, json_member_text(check, "path"), (dev_t)json_number_at(check, "device"),
                                       (ino_t)json_number_at(check, "inode"), error);
    }
    if (status < 0)
        return status;
    status = launch(container, request, error);
    /* A swap also explains a launch that failed. */
    int confirmed = replacement_watch_confirm(&watch, error);
    return confirmed < 0 ? confirmed : status;
}

/* The engine's pid may be one of another namespace or machine. */
static json_int_t find_process(struct container *container, const json_t *record)
{
    json_int_t pid = json_number_at(record, "State.Pid");
    AUTO_CLOSE int process = process_open((pid_t)pid);
    if (!container_process_matches((pid_t)pid, json_member_text(record, "Id"), container->name))
        return 0;
    container->process = take_fd(&process);
    return pid;
}

static json_t *read_back(struct container *container, const json_t *description, const json_t *request,
                         const json_t *image, cordon_error *error)
{
    AUTO_ENGINE_CALL record = { 0 };
    if (engine_api_call(container->api, &record, error, "/containers/%s/json", container->name) < 0) {
        error_prefix(error, "the container ended as soon as it had started");
        return NULL;
    }
    json_int_t pid = find_process(container, record.answer);
    const json_t *config = json_object_get(image, "Config");
    if (create_request_verify(description, request, record.answer, error) < 0)
        return NULL;
    return json_pack("{sO* sI so so sO* sO*}", "id", json_object_get(record.answer, "Id"), "pid", pid, "limits",
                     engine_limits_json(engine_limits_of_container(record.answer)), "engine",
                     json_text(container->api->product), "env", json_object_get(config, "Env"), "volumes",
                     json_object_get(config, "Volumes"));
}

json_t *container_start(struct container *container, const json_t *description, cordon_error *error)
{
    struct engine_api *api = container->api;
    /* Root's engine need not be asked: what it drops shows when the container is read back. */
    struct engine_info info = { .limits_memory = true, .limits_cpus = true, .limits_pids = true };
    if (check_flavour(api, description, error) < 0 ||
        (!json_is_true(json_object_get(description, "served_by_root")) && engine_info_ask(api, &info, error) < 0))
        return NULL;
    AUTO_JSON json_t *image = image_pull_if_missing(api, json_member_text(description, "image"), error);
    AUTO_JSON json_t *request = image ? create_request_make(api, description, image, &info, error) : NULL;
    if (!request || launch_watched(container, request, json_object_get(description, "checks"), error) < 0)
        return NULL;
    return read_back(container, description, request, image, error);
}

struct history {
    bool out_of_memory, died;
    char exit_code[16];
};

static int on_event(void *owner, const json_t *event, cordon_error *error)
{
    struct history *history = owner;
    const char *action = json_member_text(event, "Action");
    const char *code = json_member_text(json_object_get(json_object_get(event, "Actor"), "Attributes"), "exitCode");
    history->out_of_memory |= text_equal(action, "oom");
    if (!text_equal(action, "die"))
        return 0;
    history->died = true;
    text_print(history->exit_code, sizeof(history->exit_code), "%s", code ? code : "unknown");
    return fail(error, CORDON_ERROR_GONE, "the container has ended");
}

/* The container's own record goes with it, so the engine's events are asked. */
json_t *container_explain(struct container *container, const char *stderr_start)
{
    struct history history = { 0 };
    AUTO_ENGINE_CALL events = { .timeout_s = ENGINE_PING_TIMEOUT_S, .line = on_event, .owner = &history };
    cordon_error error;
    char message[sizeof(error.message) + 64];
    int status = engine_api_call(container->api, &events, &error,
                                 "/events?since=%lld&until=%lld&filters=%%7B%%22container%%22:%%5B%%22%s%%22%%5D%%7D",
                                 (long long)container->created - 1, (long long)time(NULL) + EVENTS_TIMEOUT_MS / 1000,
                                 container->name);
    int said = (int)strcspn(stderr_start, "\n");
    if (history.died)
        text_print(message, sizeof(message), "the container ended with the status %s%s%s%.*s", history.exit_code,
                   history.out_of_memory ? ", out of memory" : "", said ? ": " : "", said, stderr_start);
    else if (status < 0)
        text_print(message, sizeof(message), "the container engine has stopped: %s", error.message);
    else
        text_print(message, sizeof(message), "the engine closed its connection to the container");
    return helper_link_explanation(message, history.died && history.out_of_memory);
}

/* A forced removal would run the runtime once more, to kill what is already dying, and gVisor's is slow to start.
 * Podman answers this only by polling. */
static void await_own_removal(const struct container *container)
{
    AUTO_ENGINE_CALL call = { .method = "POST", .timeout_s = OWN_REMOVAL_S };
    if (container->started && !container->api->is_podman)
        engine_api_call(container->api, &call, NULL, "/containers/%s/wait?condition=removed", container->name);
}

void container_remove(struct container *container)
{
    /* This works also when the engine has died, which leaves the guest's stdin open. */
    if (container->process >= 0)
        process_signal(container->process, SIGKILL);
    close_fd(&container->process);
    libcurl.easy_cleanup(take_pointer(&container->attachment));
    /* The engine objects for as long as its own removal is under way. */
    uint64_t deadline_ms = clock_now_ms() + ENGINE_REMOVAL_TIMEOUT_S * 1000ULL;
    await_own_removal(container);
    while (container->may_exist && clock_now_ms() < deadline_ms) {
        AUTO_ENGINE_CALL call = { .method = "DELETE", .timeout_s = ENGINE_REMOVAL_TIMEOUT_S };
        engine_api_call(container->api, &call, NULL, "/containers/%s?force=1&v=1", container->name);
        container->may_exist = call.status == 409 || call.status == 500;
        if (container->may_exist)
            poll(NULL, 0, RETRY_PAUSE_MS);
    }
}
