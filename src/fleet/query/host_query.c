#include "fleet/query/host_query.h"

#include "base/scope.h"
#include "base/text.h"
#include "fleet/query/query.h"
#include "os/thread.h"

#include <string.h>
#include <sys/eventfd.h>

enum { THREAD_STACK_BYTES = 2 << 20, QUOTED_MAX_BYTES = 400 };

int roll_add(struct roll *roll, const struct host *host, cordon_error *error)
{
    for (size_t i = 0; i < roll->count; i++)
        if (roll->items[i].host == host)
            return 0;
    struct respondent *added = array_append(&roll->items, &roll->count, sizeof(*added));
    if (!added)
        return fail_memory(error);
    added->roll = roll;
    added->host = host;
    added->name = host ? host->name : HOST_LOCAL;
    return 0;
}

static bool has_label(const struct host *host, const char *label, struct nearest *nearest)
{
    for (size_t i = 0; i < host->labels.count; i++) {
        if (strcasecmp(host->labels.items[i], label) == 0)
            return true;
        nearest_offer(nearest, host->labels.items[i]);
    }
    return false;
}

int roll_add_named(struct roll *roll, const struct host_table *hosts, const char *name, cordon_error *error)
{
    const struct host *named = host_table_lookup(hosts, name);
    if (named || host_is_local(name))
        return roll_add(roll, named, error);
    struct nearest nearest = { .typed = name };
    bool found = false;
    nearest_offer(&nearest, HOST_LOCAL);
    for (const struct host *host = hosts->items; host < hosts->items + hosts->count; host++) {
        nearest_offer(&nearest, host->name);
        if (!has_label(host, name, &nearest))
            continue;
        if (roll_add(roll, host, error) < 0)
            return -CORDON_ERROR_SYSTEM;
        found = true;
    }
    if (found)
        return 0;
    if (nearest.best)
        return fail(error, CORDON_ERROR_INVALID, "no host has the name or label '%.80s': did you mean '%s'?", name,
                    nearest.best);
    return fail(error, CORDON_ERROR_INVALID,
                "no host has the name or label '%.80s': register it under `hosts:` in the deployment config", name);
}

static json_t *read_reply(struct respondent *respondent)
{
    const struct ssh_reply *reply = &respondent->reply;
    cordon_error *error = &respondent->error;
    if (reply->status < 0) {
        *error = reply->error;
        return NULL;
    }
    respondent->reached = true;
    bool readable = reply->output.data && reply->output.size <= ANSWER_MAX_BYTES;
    AUTO_JSON json_t *answer = readable ? json_loadb(reply->output.data, reply->output.size, 0, NULL) : NULL;
    const char *said = json_member_text(answer, "error");
    if (answer && !said)
        return answer_vet(respondent->roll->question, answer, error);
    if (said)
        error_set(error, CORDON_ERROR_UNAVAILABLE, "%s", said);
    else
        error_set(error, CORDON_ERROR_PROTOCOL, "its Cordon gave the status %d and no answer that can be read%s%.*s",
                  reply->status, reply->errors.size ? ": " : "", QUOTED_MAX_BYTES,
                  reply->errors.size ? reply->errors.data : "");
    return NULL;
}

static void on_reply(void *owner)
{
    struct respondent *respondent = owner;
    respondent->answer = read_reply(respondent);
    respondent->done = true;
    ssh_call_free(take_pointer(&respondent->call));
    buffer_free(&respondent->reply.output);
}

static void start_remote(struct roll *roll, struct respondent *respondent)
{
    AUTO_JSON json_t *question = json_deep_copy(roll->question);
    bool whole = json_object_set_new(question, "work_dir", json_text(respondent->host->work_dir)) == 0;
    AUTO_FREE char *text = whole ? json_dumps(question, JSON_COMPACT) : NULL;
    const struct buffer input = { .data = text, .size = text ? strlen(text) : 0 };
    const struct ssh_request request = { .arguments = (const char *const[]){ ANSWER_FLAG, NULL },
                                         .input = &input,
                                         .timeout_ms = respondent->host->timeout_ms + roll->work_ms };
    respondent->started = true;
    if (respondent->host->production)
        error_set(&respondent->error, CORDON_ERROR_REFUSED, "it is marked `production: true`, and is never used");
    else if (!text)
        error_set(&respondent->error, CORDON_ERROR_SYSTEM, "out of memory");
    else
        respondent->call = ssh_call_start(&roll->loop, respondent->host, &request, &respondent->reply, on_reply,
                                          respondent, &respondent->error);
    respondent->done = !respondent->call;
}

static void start_remotes(struct roll *roll)
{
    for (size_t i = 0; i < roll->count; i++)
        if (roll->items[i].host && !roll->items[i].started)
            start_remote(roll, &roll->items[i]);
}

struct local_work {
    struct respondent *respondent;
    int finished;
    bool seen;
};

static void *answer_locally(void *argument)
{
    struct local_work *work = argument;
    work->respondent->answer = answer_question(work->respondent->roll->question, &work->respondent->error);
    eventfd_write(work->finished, 1);
    return NULL;
}

static void on_finished(void *owner, short revents)
{
    (void)revents;
    ((struct local_work *)owner)->seen = true;
}

/* The loop must turn meanwhile, or the other hosts would seem to have been silent. */
static void await_local(struct roll *roll, struct respondent *respondent)
{
    AUTO_CLOSE int finished = eventfd(0, EFD_CLOEXEC);
    struct local_work work = { respondent, finished, false };
    struct watch watch = { .ready = on_finished, .owner = &work };
    pthread_t thread;
    respondent->started = respondent->done = respondent->reached = true;
    if (roll->count == 1 || finished < 0 ||
        thread_start(&thread, THREAD_STACK_BYTES, answer_locally, &work, NULL) < 0) {
        answer_locally(&work);
        return;
    }
    watch_set(&roll->loop, &watch, finished, POLLIN);
    while (!work.seen && loop_turn(&roll->loop, NULL) >= 0)
        continue;
    watch_stop(&watch);
    pthread_join(thread, NULL);
}

const struct respondent *roll_await(struct roll *roll, size_t index)
{
    struct respondent *respondent = &roll->items[index];
    if (respondent->host)
        start_remotes(roll);
    else if (!respondent->done)
        await_local(roll, respondent);
    while (!respondent->done)
        if (loop_turn(&roll->loop, &respondent->error) < 0) {
            ssh_call_free(take_pointer(&respondent->call));
            respondent->done = true;
        }
    return respondent;
}

void roll_await_all(struct roll *roll)
{
    start_remotes(roll);
    for (size_t i = 0; i < roll->count; i++)
        if (!roll->items[i].host)
            roll_await(roll, i);
    for (size_t i = 0; i < roll->count; i++)
        roll_await(roll, i);
}

void roll_free(struct roll *roll)
{
    for (size_t i = 0; i < roll->count; i++) {
        ssh_call_free(roll->items[i].call);
        ssh_reply_free(&roll->items[i].reply);
        json_decref(roll->items[i].answer);
    }
    free(roll->items);
    loop_free(&roll->loop);
    *roll = (struct roll){ 0 };
}
