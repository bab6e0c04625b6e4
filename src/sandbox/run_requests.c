#include "sandbox/run_requests.h"

#include "base/scope.h"
#include "client/sandbox.h"
#include "protocol/file_api.h"
#include "protocol/keeper.h"
#include "sandbox/core/allow_list.h"
#include "sandbox/core/run_record.h"
#include "sandbox/inspection.h"
#include "sandbox/job/job.h"

enum { MAX_CLIENTS = 64 };

struct run_client {
    struct run_client *next;
    struct keeper *keeper;
    struct channel *channel;
    struct allow_list_request change;
    uint32_t request_id;
    bool awaits_end;
};

static void send_text(const struct run_client *client, uint16_t type, const char *text)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_string(&body, text);
    channel_post(client->channel, type, client->request_id, &body);
}

static int inspect(const struct run_client *client, cordon_error *error)
{
    struct keeper *keeper = client->keeper;
    json_t *report = json_pack("{si si}", "keeper_pid", getpid(), "running_execs", keeper->jobs != NULL);
    if (keeper->jobs)
        json_object_set_new(report, "command", json_texts(&job_command(keeper->jobs)->argv));
    inspection_add(keeper, report);
    AUTO_FREE char *text = json_finish(report, error);
    if (text)
        send_text(client, SANDBOX_DONE, text);
    return text ? 0 : -CORDON_ERROR_SYSTEM;
}

static int destroy(struct run_client *client, struct cursor *body, cordon_error *error)
{
    const char *actor = NULL;
    int status = sandbox_read_actor(cursor_string(body), &actor, error);
    if (status < 0)
        return status;
    if (!client->keeper->jobs)
        return fail(error, CORDON_ERROR_CONFLICT, "run %s has no command yet", client->keeper->plan->id);
    client->awaits_end = true;
    send_text(client, SANDBOX_NOTICE, "");
    run_record_note_destroyer(client->keeper, actor);
    job_kill(client->keeper->jobs, OUTCOME_KILLED);
    return 0;
}

static void send_done(void *client)
{
    send_text(client, SANDBOX_DONE, NULL);
}

static int serve(struct run_client *client, struct message *message, cordon_error *error)
{
    switch (message->type) {
    case SANDBOX_INSPECT:
        return inspect(client, error);
    case SANDBOX_DESTROY:
        return destroy(client, &message->body, error);
    case SANDBOX_ALLOW:
    case SANDBOX_REVOKE:
        return allow_list_serve(client->keeper, &client->change, message, error);
    case SANDBOX_PING:
        send_text(client, SANDBOX_DONE, NULL);
        return 0;
    default:
        return fail(error, CORDON_ERROR_REFUSED,
                    "%s is a run of one command: for a sandbox that takes this, use `cordon create`",
                    client->keeper->plan->id);
    }
}

static int on_request(void *owner, struct message *message, cordon_error *error)
{
    struct run_client *client = owner;
    unsigned range = message->type & RANGE_MASK;
    cordon_error cause;
    if (client->awaits_end || client->change.link)
        return fail(error, CORDON_ERROR_PROTOCOL, "a request came before the last was answered");
    client->request_id = message->id;
    if (serve(client, message, &cause) == 0)
        return 0;
    if (range != RANGE_FILES)
        channel_post_error(client->channel, range == RANGE_CALLER ? CALLER_FAILED : SANDBOX_FAILED, message->id,
                           &cause);
    else if (message->fd_count)
        files_refuse(message->fds[0], &cause, 0);
    return 0;
}

static void remove_client(void *owner, const cordon_error *cause)
{
    struct run_client *client = owner;
    struct run_client **link = &client->keeper->run_clients;
    (void)cause;
    while (*link != client)
        link = &(*link)->next;
    *link = client->next;
    allow_list_cancel(&client->change);
    channel_close(client->channel);
    free(client);
}

void run_requests_accept(void *owner, short revents)
{
    static const struct channel_handler handler = { .message = on_request, .broken = remove_client };
    struct keeper *keeper = owner;
    size_t count = 0;
    (void)revents;
    for (const struct run_client *client = keeper->run_clients; client; client = client->next)
        count++;
    AUTO_CLOSE int socket = run_record_accept(keeper);
    AUTO_FREE struct run_client *client = socket < 0 || count == MAX_CLIENTS ? NULL : malloc(sizeof(*client));
    if (!client)
        return;
    *client = (struct run_client){ .next = keeper->run_clients,
                                   .keeper = keeper,
                                   .change = { .socket = socket, .done = send_done, .owner = client } };
    if ((client->channel = client->change.client =
             channel_open(keeper->loop, take_fd(&socket), &handler, client, NULL)))
        keeper->run_clients = take_pointer(&client);
}

void run_requests_close(struct keeper *keeper)
{
    while (keeper->run_clients) {
        if (keeper->run_clients->awaits_end)
            send_text(keeper->run_clients, SANDBOX_DONE, NULL);
        remove_client(keeper->run_clients, NULL);
    }
}
