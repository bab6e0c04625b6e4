#include "sandbox/supervisor/requests.h"

#include "base/scope.h"
#include "base/text.h"
#include "client/sandbox.h"
#include "os/clock.h"
#include "os/wait.h"
#include "protocol/file_api.h"
#include "sandbox/core/allow_list.h"
#include "sandbox/core/file_api.h"
#include "sandbox/core/freeze.h"
#include "sandbox/inspection.h"
#include "sandbox/supervisor/deadline.h"
#include "sandbox/supervisor/deferral.h"
#include "sandbox/supervisor/detached.h"
#include "sandbox/supervisor/exec_requests.h"
#include "sandbox/supervisor/filter_requests.h"
#include "sandbox/supervisor/fork_environment.h"
#include "sandbox/supervisor/pause.h"
#include "sandbox/supervisor/port_requests.h"
#include "sandbox/supervisor/restart.h"
#include "sandbox/supervisor/samples.h"
#include "sandbox/supervisor/snapshot_requests.h"

static void inspect(struct connection *connection)
{
    const struct supervisor *supervisor = connection->supervisor;
    const struct keeper *keeper = supervisor->keeper;
    json_t *report = json_pack("{si}", "keeper_pid", getpid());
    if (keeper && reachability_is_lost(keeper->instance.reachability))
        json_object_set_new(report, "reachable", json_false());
    if (keeper) {
        json_object_set_new(report, "running_execs", json_integer((json_int_t)exec_table_count_running(supervisor)));
        inspection_add(supervisor->keeper, report);
    }
    connection_report(connection, report);
}

static int extend(struct connection *connection, struct cursor *body, cordon_error *error)
{
    struct supervisor *supervisor = connection->supervisor;
    const char *actor = NULL;
    int status = sandbox_read_actor(cursor_string(body), &actor, error);
    uint64_t ttl_ms = cursor_u64(body);
    if (status < 0 || body->failed || (status = supervisor_check_open(supervisor, error)) < 0 ||
        (status = deadline_extend(supervisor, ttl_ms, actor, error)) < 0)
        return status;
    if (status > 0) {
        char time[TIMESTAMP_SIZE];
        timestamp_format(supervisor->record.expires_at_ms, time);
        AUTO_FREE char *notice = text_format("extended only until %s, which is the profile's maximum in all", time);
        connection_send_text(connection, SANDBOX_NOTICE, notice);
    }
    connection_done(connection, NULL);
    return 0;
}

static int destroy(struct connection *connection, struct cursor *body, cordon_error *error)
{
    const char *actor = NULL;
    int status = sandbox_read_actor(cursor_string(body), &actor, error);
    if (status < 0)
        return status;
    connection->purpose = PURPOSE_DESTROY;
    connection_send_text(connection, SANDBOX_NOTICE, "");
    supervisor_end(connection->supervisor, STATE_DESTROYING, actor, NULL);
    return 0;
}

static void on_changed(void *connection)
{
    connection_done(connection, NULL);
}

static int change_rules(struct connection *connection, struct message *message, cordon_error *error)
{
    int status = supervisor_check_open(connection->supervisor, error);
    connection->change = (struct allow_list_request){
        .client = connection->channel, .socket = connection->socket, .done = on_changed, .owner = connection
    };
    return status < 0 ? status : allow_list_serve(connection->supervisor->keeper, &connection->change, message, error);
}

static int check_running(struct connection *connection, cordon_error *error)
{
    int status = supervisor_check_running(connection->supervisor, error);
    if (status == 0)
        connection_done(connection, NULL);
    return status;
}

/* A request that does not fail here is answered by whatever serves it, now or later. */
static int serve_request(struct connection *connection, struct message *message, cordon_error *error)
{
    switch (message->type) {
    case SANDBOX_INSPECT:
        inspect(connection);
        return 0;
    case SANDBOX_EXTEND:
        return extend(connection, &message->body, error);
    case SANDBOX_DESTROY:
        return destroy(connection, &message->body, error);
    case SANDBOX_ALLOW:
    case SANDBOX_REVOKE:
        return change_rules(connection, message, error);
    case SANDBOX_CONNECT:
        return port_requests_serve(connection, message, error);
    case SANDBOX_PAUSE:
    case SANDBOX_RESUME:
        return pause_serve(connection, message, error);
    case SANDBOX_SNAPSHOT:
        return snapshot_requests_serve(connection, &message->body, error);
    case SANDBOX_CHECK_RUNNING:
        return check_running(connection, error);
    case SANDBOX_RESTART:
        return restart_serve(connection, error);
    case SANDBOX_FILTER:
        return filter_requests_serve(connection, &message->body, error);
    case SANDBOX_SAMPLES:
        return samples_serve(connection, error);
    case SANDBOX_ENVIRONMENT:
        fork_environment_send(connection);
        return 0;
    case SANDBOX_PS:
        connection_report(connection, exec_table_json(connection->supervisor, cursor_u32(&message->body)));
        return 0;
    case SANDBOX_PING:
        connection_done(connection, NULL);
        return 0;
    case SANDBOX_TETHER:
        connection->purpose = PURPOSE_TETHER;
        connection_done(connection, NULL);
        return 0;
    default:
        return exec_requests_serve(connection, message, error);
    }
}

static int on_request(struct connection *connection, struct message *message)
{
    cordon_error cause;
    connection->answering = true;
    connection->request_id = message->id;
    if (serve_request(connection, message, &cause) < 0)
        connection_fail(connection, &cause);
    return 0;
}

static int on_files(struct connection *connection, struct message *message, cordon_error *error)
{
    cordon_error cause;
    if (supervisor_check_running(connection->supervisor, &cause) == 0) {
        connection->purpose = PURPOSE_FILES;
        return file_api_forward(connection->supervisor->keeper, message, error);
    }
    if (message->fd_count)
        files_refuse(message->fds[0], &cause, 0);
    return 0;
}

static bool asks_to_detach(const struct message *message)
{
    AUTO(command_free) struct command command = { 0 };
    struct cursor body = message->body;
    return command_get(&body, &command, NULL) == 0 && command.detach;
}

static int on_exec(struct connection *connection, struct message *message, cordon_error *error)
{
    struct supervisor *supervisor = connection->supervisor;
    cordon_error cause;
    /* A client that gave up while this process was not answering has told its user that the command failed. */
    if (wait_ready(connection->socket, POLLHUP, 0))
        return 0;
    int status = supervisor_check_running(supervisor, &cause);
    if (status == 0 && !asks_to_detach(message)) {
        connection->caller.keeper = supervisor->keeper;
        return caller_handle(&connection->caller, message, error);
    }
    if (status < 0 || detached_start(connection, message, &cause) < 0)
        channel_post_error(connection->channel, CALLER_FAILED, message->id, &cause);
    return 0;
}

static bool must_wait(const struct supervisor *supervisor)
{
    return supervisor->keeper && freeze_is_held(supervisor->keeper) && supervisor_check_running(supervisor, NULL) == 0;
}

int requests_handle(void *owner, struct message *message, cordon_error *error)
{
    struct connection *connection = owner;
    unsigned range = message->type & RANGE_MASK;
    if (range == RANGE_CALLER && message->type != CALLER_EXEC)
        return caller_handle(&connection->caller, message, error);
    if (connection->answering)
        return fail(error, CORDON_ERROR_PROTOCOL, "a request came before the last was answered");
    if ((range == RANGE_CALLER || range == RANGE_FILES) && must_wait(connection->supervisor))
        return deferral_add(connection, message, requests_handle, error);
    if (range == RANGE_CALLER)
        return on_exec(connection, message, error);
    return range == RANGE_FILES ? on_files(connection, message, error) : on_request(connection, message);
}
