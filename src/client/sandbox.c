/* Finding a sandbox and speaking to its keeper. While the keeper lives, neither touches the database. */
#include "client/sandbox.h"

#include "client/recover.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "client/exec.h"
#include "client/host_link.h"
#include "client/keeper_watchdog.h"
#include "fleet/remote/remote.h"
#include "os/places.h"
#include "policy/policy.h"
#include "store/store.h"
#include "workspace/stage/stage.h"

#include <string.h>
#include <strings.h>

enum { INSPECT_PATIENCE_MS = 5000, EXIT_PATIENCE_MS = 5000 };

cordon_sandbox *sandbox_new(cordon_error *error)
{
    AUTO_SANDBOX cordon_sandbox *sandbox = calloc(1, sizeof(*sandbox));
    if (!sandbox) {
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    sandbox->actor = actor_name(ACTOR_ADM);
    return place_state(sandbox->state_path, error) < 0 ? NULL : take_pointer(&sandbox);
}

static int find_record(const char *id_or_name, struct record *record, cordon_error *error)
{
    AUTO_STORE struct store *store = store_open(error);
    int status = store ? store_find(store, id_or_name, record, error) : -CORDON_ERROR_SYSTEM;
    if (status != -CORDON_ERROR_NOT_FOUND)
        return status;
    records_recover();
    return store_find(store, id_or_name, record, error);
}

int sandbox_check_handle(const char *id_or_name, cordon_error *error)
{
    AUTO(record_free) struct record record = { 0 };
    bool is_prefix = !sandbox_id_valid(id_or_name) && !id_or_name[strspn(id_or_name, "0123456789abcdef")];
    return is_prefix && find_record(id_or_name, &record, NULL) == 0 ? record_check_handle(&record, id_or_name, error)
                                                                    : 0;
}

cordon_sandbox *cordon_sandbox_open(const char *id_or_name, cordon_error *error)
{
    AUTO_SANDBOX cordon_sandbox *sandbox = sandbox_new(error);
    AUTO(record_free) struct record record = { 0 };
    if (!sandbox)
        return NULL;
    if (!id_or_name)
        id_or_name = "";
    bool is_here = folder_lookup(sandbox->state_path, id_or_name, record.id);
    if (!is_here && remote_lookup(sandbox, id_or_name))
        return take_pointer(&sandbox);
    if (!is_here && find_record(id_or_name, &record, error) < 0)
        return NULL;
    memcpy(sandbox->id, record.id, sizeof(sandbox->id));
    if (record_is_remote(&record) && !record.ended_at_ms)
        text_print(sandbox->host, sizeof(sandbox->host), "%s", record.host);
    return take_pointer(&sandbox);
}

void cordon_sandbox_free(cordon_sandbox *sandbox)
{
    free(sandbox);
}

const char *cordon_sandbox_id(const cordon_sandbox *sandbox)
{
    return sandbox->id;
}

int sandbox_read_actor(const char *text, const char **actor, cordon_error *error)
{
    for (enum actor known = ACTOR_ADM; known <= ACTOR_ATM; known++)
        if (strcasecmp(text, actor_name(known)) == 0) {
            *actor = actor_name(known);
            return 0;
        }
    return fail(error, CORDON_ERROR_INVALID, "'%.40s' is not an actor: use adm, agt or atm", text);
}

int cordon_sandbox_set_actor(cordon_sandbox *sandbox, const char *actor, cordon_error *error)
{
    return sandbox_read_actor(actor ? actor : "", &sandbox->actor, error);
}

static int connect_by_record(const cordon_sandbox *sandbox, cordon_error *error)
{
    AUTO(record_free) struct record record = { 0 };
    int status = find_record(sandbox->id, &record, error);
    if (status == 0 && record_is_remote(&record) && !record.ended_at_ms)
        return link_open(record.host, sandbox->id, error);
    return status < 0 ? status : record_fail_gone(&record, error);
}

int sandbox_connect(cordon_sandbox *sandbox, cordon_error *error)
{
    if (sandbox->host[0])
        return link_open(sandbox->host, sandbox->id, error);
    int socket = folder_connect(sandbox->state_path, sandbox->id, error);
    return socket == -CORDON_ERROR_GONE ? connect_by_record(sandbox, error) : socket;
}

static void show_progress(const cordon_sandbox *sandbox, struct cursor *body)
{
    uint64_t done = cursor_u64(body);
    uint64_t total = cursor_u64(body);
    if (sandbox->copy_progress && done <= total)
        sandbox->copy_progress(done, total);
}

int sandbox_await(const cordon_sandbox *sandbox, int socket, int timeout_ms, char **answer, cordon_error *error)
{
    AUTO(buffer_free) struct buffer storage = { 0 };
    for (;;) {
        AUTO(message_close_fds) struct message message = { 0 };
        int status = message_receive(socket, &message, &storage, timeout_ms, error);
        if (status == -CORDON_ERROR_GONE)
            return fail(error, CORDON_ERROR_GONE, "the sandbox's keeper ended before it answered");
        if (status == -CORDON_ERROR_TIMEOUT)
            return fail(error, CORDON_ERROR_TIMEOUT, "sandbox %s did not answer within %d s", sandbox->id,
                        timeout_ms / 1000);
        if (status < 0)
            return status;
        if (message.type == SANDBOX_FAILED)
            return message_get_error(&message.body, error);
        if (message.type == SANDBOX_PROGRESS) {
            show_progress(sandbox, &message.body);
            continue;
        }
        const char *text = cursor_string(&message.body);
        if (message.body.failed || (message.type != SANDBOX_DONE && message.type != SANDBOX_NOTICE))
            return fail(error, CORDON_ERROR_PROTOCOL, "the sandbox's keeper sent a message of type %u", message.type);
        if (message.type == SANDBOX_DONE)
            return answer && !(*answer = strdup(text)) ? fail_memory(error) : 0;
        if (text[0] && sandbox->notice)
            sandbox->notice(text);
    }
}

int sandbox_converse(const cordon_sandbox *sandbox, int socket, uint16_t type, const struct buffer *body, char **answer,
                     cordon_error *error)
{
    int status = message_send(socket, &(struct message){ .type = type }, body, SANDBOX_PATIENCE_MS, error);
    /* A keeper that has closed the connection may have said why. */
    if (status < 0 && status != -CORDON_ERROR_GONE)
        return status;
    if (type != SANDBOX_INSPECT) /* which tells of a keeper as it is */
        continue_keeper_if_silent(socket);
    return sandbox_await(sandbox, socket, type == SANDBOX_INSPECT ? INSPECT_PATIENCE_MS : SANDBOX_PATIENCE_MS, answer,
                         error);
}

int sandbox_ask(cordon_sandbox *sandbox, uint16_t type, const struct buffer *body, char **answer, cordon_error *error)
{
    AUTO_CLOSE int socket = sandbox_connect(sandbox, error);
    return socket < 0 ? socket : sandbox_converse(sandbox, socket, type, body, answer, error);
}

int sandbox_tether(cordon_sandbox *sandbox, cordon_error *error)
{
    AUTO_CLOSE int socket = sandbox_connect(sandbox, error);
    int status = socket < 0 ? socket : sandbox_converse(sandbox, socket, SANDBOX_TETHER, NULL, NULL, error);
    return status < 0 ? status : take_fd(&socket);
}

void sandbox_await_exit(int socket)
{
    AUTO(buffer_free) struct buffer storage = { 0 };
    AUTO(message_close_fds) struct message message = { 0 };
    message_receive(socket, &message, &storage, EXIT_PATIENCE_MS, NULL);
}

cordon_exec *cordon_sandbox_exec(cordon_sandbox *sandbox, const cordon_command *command, cordon_error *error)
{
    int socket = sandbox_connect(sandbox, error);
    return socket < 0 ? NULL : exec_begin_in(sandbox, socket, command, error);
}

char *cordon_sandbox_inspect(cordon_sandbox *sandbox, cordon_error *error)
{
    AUTO(record_free) struct record record = { 0 };
    AUTO_FREE char *answer = NULL;
    stage_sweep();
    if (remote_refresh(sandbox->id, NULL) == 0)
        sandbox_ask(sandbox, SANDBOX_INSPECT, NULL, &answer, NULL);
    if (find_record(sandbox->id, &record, error) < 0)
        return NULL;
    json_t *report = record_json(&record);
    AUTO_JSON json_t *live = answer ? json_loads(answer, 0, NULL) : NULL;
    json_object_update_missing(report, live);
    if (!live || json_is_false(json_object_get(live, "reachable")))
        json_object_set_new(report, "reachable", json_false());
    return json_finish(report, error);
}

int cordon_sandbox_extend(cordon_sandbox *sandbox, const char *ttl, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    uint64_t ttl_ms = 0;
    int status = parse_duration_ms(ttl ? ttl : "", &ttl_ms, error);
    if (status == 0 && ttl_ms == 0)
        status = fail(error, CORDON_ERROR_INVALID, "it must be above zero");
    if (status < 0) {
        error_prefix(error, "ttl");
        return status;
    }
    buffer_put_string(&body, sandbox->actor);
    buffer_put_u64(&body, ttl_ms);
    if ((status = sandbox_ask(sandbox, SANDBOX_EXTEND, &body, NULL, error)) == 0)
        remote_refresh(sandbox->id, NULL);
    return status;
}
