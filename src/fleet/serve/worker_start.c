/* The clerk makes a long-lived sandbox, or is the keeper of a one-shot one. */
#include "fleet/serve/worker.h"

#include "base/progress.h"
#include "base/scope.h"
#include "client/sandbox.h"
#include "fleet/serve/local_policy.h"
#include "os/thread.h"
#include "sandbox/caller_connection.h"
#include "store/lease.h"
#include "store/store.h"

#include <fcntl.h>
#include <string.h>

enum { LOOKOUT_STACK_BYTES = 256 * 1024 };

static int read_orders(struct clerk *clerk, struct cursor *body, struct orders *orders, cordon_error *error)
{
    if (!clerk->berth.id[0])
        return fail(error, CORDON_ERROR_PROTOCOL, "a sandbox was asked for before it had an id");
    int status = orders_get(body, orders, error);
    return status < 0 ? status : arrival_settle(orders, &clerk->berth, error);
}

/* A keeper gives up when its creator has gone. */
static void *end_with_caller(void *socket)
{
    struct pollfd closed = { .fd = *(int *)socket, .events = POLLRDHUP };
    while (poll(&closed, 1, -1) <= 0)
        continue;
    _exit(0);
}

/* A sandbox's notices carry no context, and a clerk makes one sandbox. */
static struct clerk *creator;

static void tell_creator(const char *text)
{
    clerk_notify(creator, text);
}

static json_t *places_json(const struct orders *orders, bool same_paths)
{
    const char *copy = orders->policy->workspace;
    return json_pack("{so so}", "copy", json_text(copy), "workspace", json_text(same_paths ? orders->workspace : copy));
}

int clerk_create(struct clerk *clerk, struct cursor *body, cordon_error *error)
{
    static int socket;
    pthread_t lookout;
    AUTO(orders_free) struct orders orders = { 0 };
    AUTO_SANDBOX cordon_sandbox *sandbox = sandbox_new(error);
    int same_paths = sandbox ? read_orders(clerk, body, &orders, error) : -CORDON_ERROR_SYSTEM;
    if (same_paths < 0)
        return same_paths;
    if ((socket = fcntl(clerk->link.socket, F_DUPFD_CLOEXEC, 0)) < 0)
        return fail_errno(error, "watch the caller");
    creator = clerk;
    sandbox->notice = tell_creator;
    sandbox->capacity = orders.capacity;
    memcpy(sandbox->id, clerk->berth.id, SANDBOX_ID_SIZE);
    int status = thread_start(&lookout, LOOKOUT_STACK_BYTES, end_with_caller, &socket, error);
    if (status < 0 || (status = sandbox_start(sandbox, orders.policy, NULL, NULL, error)) < 0 ||
        (orders.kept && (status = berth_keep(&clerk->berth, false, error)) < 0))
        return status;
    return clerk_done(clerk, places_json(&orders, same_paths), error);
}

struct run {
    struct loop loop;
    struct clerk *clerk;
    struct caller caller;
    bool has_changes_to_keep, asked, caller_gone;
};

static int on_request(void *owner, struct message *message, cordon_error *error)
{
    struct run *run = owner;
    if (clerk_hear_parting(run->clerk, message->type))
        return 0;
    if (!run->asked && run->has_changes_to_keep) {
        int status = berth_keep(&run->clerk->berth, true, error);
        if (status < 0)
            return status;
        run->clerk->farewell_frees = true;
    }
    run->asked = true;
    return caller_handle(&run->caller, message, error);
}

static void on_caller_gone(void *owner, const cordon_error *cause)
{
    struct run *run = owner;
    (void)cause;
    run->caller_gone = true;
    caller_leave(&run->caller);
}

/* The result is sent only once the sandbox has gone, so that the copies are final when the caller asks for them. */
static int keep(struct clerk *clerk, struct run *run, cordon_error *error)
{
    static const struct channel_handler handler = { .message = on_request, .broken = on_caller_gone };
    struct caller *caller = &run->caller;
    int socket = fcntl(clerk->link.socket, F_DUPFD_CLOEXEC, 0);
    if (socket < 0)
        return fail_errno(error, "listen to the caller");
    if (!(caller->channel = channel_open(&run->loop, socket, &handler, run, error)))
        return -error->code;
    while ((caller->keeper->jobs || !(run->asked || run->caller_gone)) && loop_turn(&run->loop, NULL) == 0)
        continue;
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
        return run_lease_take(id, error);
    AUTO_STORE struct store *store = store_open(error);
    if (!store)
        return -error->code;
    int status = store_begin(store, error);
    if (status == 0)
        status = store_check_room(store, capacity, error);
    AUTO_CLOSE int lease = status < 0 ? status : run_lease_take(id, error);
    status = store_end(store, lease, error);
    return status < 0 ? status : take_fd(&lease);
}

int clerk_run(struct clerk *clerk, struct cursor *body, cordon_error *error)
{
    AUTO(orders_free) struct orders orders = { 0 };
    struct run run = { .clerk = clerk, .caller.hold = true };
    int status = read_orders(clerk, body, &orders, error);
    if (status < 0)
        return status;
    AUTO_CLOSE int lease = claim_room(clerk->berth.id, orders.capacity, error);
    if (lease < 0)
        return lease;
    run.has_changes_to_keep = orders.kept;
    progress_listen(clerk_notify, clerk);
    run.caller.keeper = keeper_open_one_shot(&run.loop, orders.policy, error);
    progress_listen(NULL, NULL);
    status = run.caller.keeper ? clerk_done(clerk, describe(run.caller.keeper), error) : -error->code;
    if (status == 0)
        status = keep(clerk, &run, error);
    if (run.caller.keeper)
        keeper_close(run.caller.keeper);
    loop_free(&run.loop);
    return status;
}
