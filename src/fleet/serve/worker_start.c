#include "fleet/serve/worker_start.h"

#include "base/progress.h"
#include "base/scope.h"
#include "fleet/local/create.h"
#include "fleet/serve/local_policy.h"
#include "os/socket.h"
#include "os/thread.h"
#include "policy/policy.h"
#include "sandbox/caller_connection.h"
#include "sandbox/core/run_record.h"
#include "store/lease.h"
#include "store/store.h"

#include <fcntl.h>
#include <string.h>

enum { WATCHER_STACK_BYTES = 256 * 1024 };

static int read_request(struct worker *worker, struct cursor *body, struct launch_request *request, cordon_error *error)
{
    if (!worker->work.id[0])
        return fail(error, CORDON_ERROR_PROTOCOL, "a sandbox was asked for before it had an id");
    int status = launch_request_get(body, request, error);
    return status < 0 ? status : local_policy_complete(request, &worker->work, error);
}

/* A keeper gives up when its creator has gone, so the worker must not outlive the caller. */
static void *exit_on_hangup(void *socket)
{
    struct pollfd closed = { .fd = *(int *)socket, .events = socket_peer_closed };
    while (poll(&closed, 1, -1) <= 0)
        continue;
    _exit(0);
}

/* A sandbox's notices carry no context, and a worker makes one sandbox. */
static struct worker *creator;

static void notify_creator(const char *text)
{
    worker_notify(creator, text);
}

static json_t *places_json(const struct launch_request *request, bool same_paths)
{
    const char *copy = request->policy->workspace;
    return json_pack("{so so}", "copy", json_text(copy), "workspace",
                     json_text(same_paths ? request->workspace : copy));
}

int worker_start_sandbox(struct worker *worker, struct cursor *body, cordon_error *error)
{
    static int socket;
    pthread_t watcher;
    AUTO(launch_request_free) struct launch_request request = { 0 };
    AUTO_SANDBOX cordon_sandbox *sandbox = sandbox_new(error);
    int same_paths = sandbox ? read_request(worker, body, &request, error) : -CORDON_ERROR_SYSTEM;
    if (same_paths < 0)
        return same_paths;
    if ((socket = fcntl(worker->link.socket, F_DUPFD_CLOEXEC, 0)) < 0)
        return fail_errno(error, "watch the caller");
    creator = worker;
    sandbox->notice = notify_creator;
    sandbox->capacity = request.capacity;
    memcpy(sandbox->id, worker->work.id, SANDBOX_ID_SIZE);
    int status = thread_start(&watcher, WATCHER_STACK_BYTES, exit_on_hangup, &socket, error);
    if (status < 0 || (status = local_create(sandbox, request.policy, NULL, NULL, error)) < 0 ||
        (request.kept && (status = work_folder_keep(&worker->work, false, error)) < 0))
        return status;
    return worker_reply(worker, places_json(&request, same_paths), error);
}

struct run {
    struct loop loop;
    struct worker *worker;
    struct caller caller;
    bool has_changes_to_keep, has_request, caller_gone, told_id;
};

static int on_request(void *owner, struct message *message, cordon_error *error)
{
    struct run *run = owner;
    if (worker_handle_disconnect(run->worker, message->type))
        return 0;
    if (!run->has_request && run->has_changes_to_keep) {
        int status = work_folder_keep(&run->worker->work, true, error);
        if (status < 0)
            return status;
        run->worker->disconnect_frees = true;
    }
    run->has_request = true;
    return caller_handle(&run->caller, message, error);
}

static void on_caller_gone(void *owner, const cordon_error *cause)
{
    struct run *run = owner;
    (void)cause;
    run->caller_gone = true;
    caller_leave(&run->caller);
}

static void tell_id(struct run *run)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    const struct caller *caller = &run->caller;
    if (run->told_id || !caller->job || !job_command(caller->job)->tell_denials || !run_record_exists(caller->keeper))
        return;
    run->told_id = true;
    buffer_put_string(&body, caller->keeper->plan->id);
    channel_post(caller->channel, CALLER_RECORDED, caller->request_id, &body);
}

/* The result is sent only once the sandbox has gone, so that the copies are final when the caller asks for them. */
static int supervise(struct worker *worker, struct run *run, cordon_error *error)
{
    static const struct channel_handler handler = { .message = on_request, .broken = on_caller_gone };
    struct caller *caller = &run->caller;
    int socket = fcntl(worker->link.socket, F_DUPFD_CLOEXEC, 0);
    if (socket < 0)
        return fail_errno(error, "listen to the caller");
    if (!(caller->channel = channel_open(&run->loop, socket, &handler, run, error)))
        return -error->code;
    while ((caller->keeper->jobs || !(run->has_request || run->caller_gone)) && loop_turn(&run->loop, NULL) == 0)
        tell_id(run);
    keeper_close(take_pointer(&caller->keeper));
    channel_pause(caller->channel, true);
    if (caller->held)
        caller_send_result(caller, caller->held);
    while (!run->caller_gone && channel_backlog_bytes(caller->channel) && loop_turn(&run->loop, NULL) == 0)
        continue;
    channel_close(caller->channel);
    json_decref(caller->held);
    return 0;
}

static json_t *describe(const struct keeper *keeper)
{
    return json_pack("{ss ss so so}", "tier", tier_name(keeper->provider->tier), "provider", keeper->provider->name,
                     "policy", plan_policy_json(keeper->plan), "notices", json_texts(&keeper->plan->notices));
}

/* Returns the lease by which the run counts against the host's capacity, also for callers who state another. */
static int claim_room(const char *id, uint64_t capacity, cordon_error *error)
{
    if (!capacity)
        return lease_take_for_run(id, error);
    AUTO_STORE struct store *store = store_open(error);
    if (!store)
        return -error->code;
    int status = transaction_begin(store, error);
    if (status == 0)
        status = store_check_room(store, capacity, error);
    AUTO_CLOSE int lease = status < 0 ? status : lease_take_for_run(id, error);
    status = transaction_end(store, lease, error);
    return status < 0 ? status : take_fd(&lease);
}

int worker_start_run(struct worker *worker, struct cursor *body, cordon_error *error)
{
    AUTO(launch_request_free) struct launch_request request = { 0 };
    struct run run = { .worker = worker, .caller.hold = true };
    int status = read_request(worker, body, &request, error);
    if (status < 0)
        return status;
    AUTO_CLOSE int lease = claim_room(worker->work.id, request.capacity, error);
    if (lease < 0)
        return lease;
    run.has_changes_to_keep = request.kept;
    progress_listen(worker_notify, worker);
    run.caller.keeper = keeper_open_one_shot(&run.loop, request.policy, error);
    progress_listen(NULL, NULL);
    status = run.caller.keeper ? worker_reply(worker, describe(run.caller.keeper), error) : -error->code;
    if (status == 0)
        status = supervise(worker, &run, error);
    if (run.caller.keeper)
        keeper_close(run.caller.keeper);
    loop_free(&run.loop);
    return status;
}
