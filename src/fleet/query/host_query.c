#include "fleet/query/host_query.h"

#include "base/scope.h"
#include "fleet/query/query.h"
#include "fleet/query/query_reply.h"
#include "fleet/ssh/call.h"
#include "os/thread.h"
#include "os/wakeup.h"

#include <string.h>

enum { THREAD_STACK_BYTES = 2 << 20, QUOTED_MAX_BYTES = 400 };

struct host_call {
    const json_t *request;
    struct listed_host *entry;
    bool started, done;
    struct ssh_call *ssh;
    struct ssh_reply output;
};

static json_t *read_reply(const struct host_call *call)
{
    const struct ssh_reply *ssh = &call->output;
    cordon_error *error = &call->entry->error;
    if (ssh->status < 0) {
        *error = ssh->error;
        return NULL;
    }
    call->entry->reached = true;
    bool readable = ssh->output.data && ssh->output.size <= QUERY_REPLY_MAX_BYTES;
    AUTO_JSON json_t *reply = readable ? json_loadb(ssh->output.data, ssh->output.size, 0, NULL) : NULL;
    const char *failure = json_member_text(reply, "error");
    if (reply && !failure)
        return query_reply_validate(call->request, reply, error);
    if (failure)
        error_set(error, CORDON_ERROR_UNAVAILABLE, "%s", failure);
    else
        error_set(error, CORDON_ERROR_PROTOCOL, "its Cordon gave the status %d and no answer that can be read%s%.*s",
                  ssh->status, ssh->errors.size ? ": " : "", QUOTED_MAX_BYTES,
                  ssh->errors.size ? ssh->errors.data : "");
    return NULL;
}

static void on_reply(void *owner)
{
    struct host_call *call = owner;
    call->entry->reply = read_reply(call);
    call->done = true;
    ssh_call_free(take_pointer(&call->ssh));
    buffer_free(&call->output.output);
}

static void start_remote(struct host_query *query, struct host_call *call)
{
    const struct host *host = call->entry->host;
    cordon_error *error = &call->entry->error;
    AUTO_JSON json_t *members = json_deep_copy(query->request);
    bool whole = json_object_set_new(members, "work_dir", json_text(host->work_dir)) == 0;
    AUTO_FREE char *text = whole ? json_dumps(members, JSON_COMPACT) : NULL;
    const struct buffer input = { .data = text, .size = text ? strlen(text) : 0 };
    const struct ssh_request request = { .arguments = (const char *const[]){ QUERY_FLAG, NULL },
                                         .input = &input,
                                         .timeout_ms = host->timeout_ms + query->work_ms };
    call->started = true;
    if (host->production)
        error_set(error, CORDON_ERROR_REFUSED, "it is marked `production: true`, and is never used");
    else if (!text)
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    else
        call->ssh = ssh_call_start(&query->loop, host, &request, &call->output, on_reply, call, error);
    call->done = !call->ssh;
}

static void start_remotes(struct host_query *query)
{
    for (struct host_call *call = query->calls; call < query->calls + query->hosts->count; call++)
        if (call->entry->host && !call->started)
            start_remote(query, call);
}

struct local_work {
    const struct host_call *call;
    int finished;
    bool seen;
};

static void *reply_locally(void *argument)
{
    struct local_work *work = argument;
    work->call->entry->reply = query_run(work->call->request, &work->call->entry->error);
    wakeup_send(work->finished);
    return NULL;
}

static void on_finished(void *owner, short revents)
{
    (void)revents;
    ((struct local_work *)owner)->seen = true;
}

/* The loop must turn meanwhile, or the other hosts would seem to have been silent. */
static void await_local(struct host_query *query, struct host_call *call)
{
    AUTO_CLOSE int finished = wakeup_open();
    struct local_work work = { call, finished, false };
    struct watch watch = { .ready = on_finished, .owner = &work };
    pthread_t thread;
    call->started = call->done = call->entry->reached = true;
    if (query->hosts->count == 1 || finished < 0 ||
        thread_start(&thread, THREAD_STACK_BYTES, reply_locally, &work, NULL) < 0) {
        reply_locally(&work);
        return;
    }
    watch_set(&query->loop, &watch, finished, POLLIN);
    while (!work.seen && loop_turn(&query->loop, NULL) >= 0)
        continue;
    watch_stop(&watch);
    pthread_join(thread, NULL);
}

static bool make_calls(struct host_query *query)
{
    if (query->calls)
        return true;
    query->calls = calloc(query->hosts->count, sizeof(*query->calls));
    for (size_t i = 0; query->calls && i < query->hosts->count; i++)
        query->calls[i] = (struct host_call){ .request = query->request, .entry = &query->hosts->items[i] };
    return query->calls != NULL;
}

void host_query_await(struct host_query *query, size_t index)
{
    if (!make_calls(query)) {
        error_set(&query->hosts->items[index].error, CORDON_ERROR_SYSTEM, "out of memory");
        return;
    }
    struct host_call *call = &query->calls[index];
    if (call->entry->host)
        start_remotes(query);
    else if (!call->done)
        await_local(query, call);
    while (!call->done)
        if (loop_turn(&query->loop, &call->entry->error) < 0) {
            ssh_call_free(take_pointer(&call->ssh));
            call->done = true;
        }
}

void host_query_await_all(struct host_query *query)
{
    if (make_calls(query))
        start_remotes(query);
    for (size_t i = 0; i < query->hosts->count; i++)
        if (!query->hosts->items[i].host)
            host_query_await(query, i);
    for (size_t i = 0; i < query->hosts->count; i++)
        host_query_await(query, i);
}

void host_query_free(struct host_query *query)
{
    for (size_t i = 0; query->calls && i < query->hosts->count; i++) {
        ssh_call_free(query->calls[i].ssh);
        ssh_reply_free(&query->calls[i].output);
    }
    free(query->calls);
    loop_free(&query->loop);
    *query = (struct host_query){ 0 };
}
