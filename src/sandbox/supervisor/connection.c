#include "sandbox/supervisor/connection.h"

#include "base/scope.h"
#include "base/text.h"
#include "client/sandbox.h"
#include "os/clock.h"
#include "os/wait.h"
#include "protocol/file_api.h"
#include "sandbox/file_api.h"
#include "sandbox/result.h"
#include "sandbox/supervisor/execs.h"

#include <sys/socket.h>

void connection_say(struct connection *connection, uint16_t type, const char *text)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_string(&body, text);
    channel_post(connection->channel, type, connection->request_id, &body);
}

void connection_done(struct connection *connection, const char *answer)
{
    connection->answering = false;
    connection_say(connection, SANDBOX_DONE, answer);
}

void connection_fail(struct connection *connection, const cordon_error *cause)
{
    connection->answering = false;
    channel_post_error(connection->channel, SANDBOX_FAILED, connection->request_id, cause);
}

void connection_report(struct connection *connection, json_t *report)
{
    cordon_error cause;
    AUTO_FREE char *text = json_finish(report, &cause);
    if (text)
        connection_done(connection, text);
    else
        connection_fail(connection, &cause);
}

static json_t *number_or_null(int64_t number, int64_t unit)
{
    return number < 0 ? json_null() : json_integer(number / unit);
}

static void inspect(struct connection *connection)
{
    const struct resident *resident = connection->resident;
    const struct keeper *keeper = resident->keeper;
    json_t *report = json_pack("{si}", "keeper_pid", getpid());
    if (keeper && reachability_is_lost(keeper->instance.reachability))
        json_object_set_new(report, "reachable", json_false());
    if (keeper) {
        struct usage usage = keeper_usage(resident->keeper);
        json_object_set_new(report, "running_execs", json_integer((json_int_t)execs_running(resident)));
        json_object_set_new(report, "cpu_ms", number_or_null(usage.cpu_us, 1000));
        json_object_set_new(report, "peak_memory_bytes", number_or_null(usage.peak_memory_bytes, 1));
        json_object_set_new(report, "notices", json_texts(&keeper->plan->notices));
        json_object_set_new(report, "enforcement", enforcement_record(keeper, resident->policy->limits.timeout_ms));
        json_object_set_new(report, "policy", plan_policy_json(keeper->plan));
    }
    connection_report(connection, report);
}

static int extend(struct connection *connection, struct cursor *body, cordon_error *error)
{
    struct resident *resident = connection->resident;
    const char *actor = NULL;
    int status = sandbox_read_actor(cursor_string(body), &actor, error);
    uint64_t ttl_ms = cursor_u64(body);
    if (status < 0 || body->failed || (status = resident_check_open(resident, error)) < 0 ||
        (status = deadline_extend(resident, ttl_ms, actor, error)) < 0)
        return status;
    if (status > 0) {
        char time[TIMESTAMP_SIZE];
        clock_format(resident->record.expires_at_ms, time);
        AUTO_FREE char *notice = text_format("extended only until %s, which is the profile's maximum in all", time);
        connection_say(connection, SANDBOX_NOTICE, notice);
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
    connection_say(connection, SANDBOX_NOTICE, "");
    resident_end(connection->resident, STATE_DESTROYING, actor, NULL);
    return 0;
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
    case SANDBOX_PS:
        connection_report(connection, execs_json(connection->resident, cursor_u32(&message->body)));
        return 0;
    case SANDBOX_PING:
        connection_done(connection, NULL);
        return 0;
    case SANDBOX_TETHER:
        connection->purpose = PURPOSE_TETHER;
        connection_done(connection, NULL);
        return 0;
    default:
        return execs_serve(connection, message, error);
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
    if (resident_check_open(connection->resident, &cause) == 0) {
        connection->purpose = PURPOSE_FILES;
        return keeper_pass_files(connection->resident->keeper, message, error);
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
    struct resident *resident = connection->resident;
    cordon_error cause;
    /* One that gave up while this keeper was not answering has told its user that the command failed. */
    if (wait_ready(connection->socket, POLLHUP, 0))
        return 0;
    int status = resident_check_open(resident, &cause);
    if (status == 0 && !asks_to_detach(message)) {
        connection->caller.keeper = resident->keeper;
        return caller_handle(&connection->caller, message, error);
    }
    if (status < 0 || detached_start(connection, message, &cause) < 0)
        channel_post_error(connection->channel, CALLER_FAILED, message->id, &cause);
    return 0;
}

static int on_message(void *owner, struct message *message, cordon_error *error)
{
    struct connection *connection = owner;
    unsigned range = message->type & RANGE_MASK;
    if (range == RANGE_CALLER && message->type != CALLER_EXEC)
        return caller_handle(&connection->caller, message, error);
    if (connection->answering)
        return fail(error, CORDON_ERROR_PROTOCOL, "a request came before the last was answered");
    if (range == RANGE_CALLER)
        return on_exec(connection, message, error);
    return range == RANGE_FILES ? on_files(connection, message, error) : on_request(connection, message);
}

static void on_broken(void *owner, const cordon_error *cause)
{
    struct connection *connection = owner;
    struct resident *resident = connection->resident;
    struct connection **link = &resident->connections;
    (void)cause;
    while (*link != connection)
        link = &(*link)->next;
    *link = connection->next;
    resident->connection_count--;
    if (connection == resident->creator) {
        resident->creator = NULL;
        resident_end(resident, STATE_FAILED, ACTOR_AUTOMATION, "its creator left before it was ready");
    }
    if (connection->purpose == PURPOSE_TETHER)
        resident_end(resident, STATE_DESTROYING, ACTOR_AUTOMATION, NULL);
    if (connection->purpose == PURPOSE_FILES)
        deadline_note_use(resident);
    caller_leave(&connection->caller);
    reader_stop(&connection->reader);
    feed_stop(&connection->feed);
    channel_close(connection->channel);
    free(connection);
    connections_listen(resident);
}

static void on_drained(void *owner)
{
    struct connection *connection = owner;
    reader_resume(connection);
}

struct connection *connection_open(struct resident *resident, int socket, cordon_error *error)
{
    static const struct channel_handler handler = { .message = on_message, .broken = on_broken, .drained = on_drained };
    AUTO_FREE struct connection *connection = malloc(sizeof(*connection));
    if (!connection) {
        close(socket);
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    struct channel *channel = channel_open(&resident->loop, socket, &handler, connection, error);
    if (!channel)
        return NULL;
    *connection = (struct connection){
        .next = resident->connections,
        .resident = resident,
        .channel = channel,
        .socket = socket,
        .caller = { .channel = channel },
        .feed = { .fd = -1 },
    };
    resident->connections = connection;
    resident->connection_count++;
    return take_pointer(&connection);
}

/* The folder's mode already keeps others out, but not root, nor anyone who was handed a descriptor. */
static bool is_owner(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

static void on_knock(void *owner, short revents)
{
    struct resident *resident = owner;
    (void)revents;
    AUTO_CLOSE int socket = accept4(resident->listener, NULL, NULL, SOCK_CLOEXEC);
    bool exhausted = socket < 0 && errno == EMFILE && resident->connections;
    if (socket >= 0 && is_owner(socket))
        connection_open(resident, take_fd(&socket), NULL);
    /* The rest wait in the socket's queue until a connection ends. */
    if (exhausted || resident->connection_count >= MAX_CONNECTIONS)
        watch_stop(&resident->listener_watch);
}

void connections_listen(struct resident *resident)
{
    resident->listener_watch.ready = on_knock;
    resident->listener_watch.owner = resident;
    watch_set(&resident->loop, &resident->listener_watch, resident->listener, resident->listener < 0 ? 0 : POLLIN);
}
