#include "fleet/ssh/call.h"

#include "base/scope.h"
#include "fleet/ssh/session.h"

#include <sys/socket.h>

enum { STEP_BYTES = 64 * 1024 };

struct ssh_call {
    struct loop *loop;
    const struct host *host;
    struct ssh_session *session;
    struct ssh_reply *reply;
    void (*done)(void *owner);
    void *owner;
    struct buffer input;
    size_t sent;
    int read_fd, write_fd;
    struct watch read_watch, write_watch;
    struct timer deadline;
    uint64_t timeout_ms;
    bool exited;
};

static void stop(struct ssh_call *call)
{
    ssh_session_free(take_pointer(&call->session));
    watch_stop(&call->read_watch);
    watch_stop(&call->write_watch);
    timer_stop(&call->deadline);
    close_fd(&call->read_fd);
    close_fd(&call->write_fd);
}

static void finish(struct ssh_call *call, int status)
{
    const struct buffer *errors = ssh_session_errors(call->session);
    if (errors->size)
        buffer_add(&call->reply->errors, errors->data, errors->size);
    call->reply->status = status;
    stop(call);
    call->done(call->owner);
}

static void on_output(void *owner, short revents)
{
    struct ssh_call *call = owner;
    struct ssh_reply *reply = call->reply;
    char *room = buffer_reserve(&reply->output, STEP_BYTES);
    ssize_t got = room ? recv(call->read_fd, room, STEP_BYTES, MSG_DONTWAIT) : 0;
    (void)revents;
    if (got > 0)
        buffer_commit(&reply->output, (size_t)got);
    if (!room || reply->output.size > SSH_MAX_OUTPUT_BYTES) {
        finish(call, fail(&reply->error, CORDON_ERROR_LIMIT, "host '%s' answered with over 16 MiB", call->host->name));
    } else if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) {
        watch_stop(&call->read_watch);
        close_fd(&call->read_fd);
        if (call->exited)
            finish(call, reply->status);
    }
}

static void on_writable(void *owner, short revents)
{
    struct ssh_call *call = owner;
    size_t left = call->input.size - call->sent;
    ssize_t sent = left ? send(call->write_fd, call->input.data + call->sent, left, MSG_DONTWAIT | MSG_NOSIGNAL) : 0;
    (void)revents;
    if (sent > 0)
        call->sent += (size_t)sent;
    if (call->sent == call->input.size || (sent < 0 && errno != EAGAIN && errno != EINTR)) {
        watch_stop(&call->write_watch);
        close_fd(&call->write_fd);
    }
}

static void on_greeted(void *owner, int read_fd, int write_fd)
{
    struct ssh_call *call = owner;
    call->read_fd = read_fd;
    call->write_fd = write_fd;
    watch_set(call->loop, &call->read_watch, read_fd, POLLIN);
    watch_set(call->loop, &call->write_watch, write_fd, POLLOUT);
}

static void on_ended(void *owner, int status, const cordon_error *cause)
{
    struct ssh_call *call = owner;
    call->exited = true;
    call->reply->status = status;
    if (status < 0)
        call->reply->error = *cause;
    if (status < 0 || call->read_fd < 0)
        finish(call, status);
}

static void on_timeout(void *owner)
{
    struct ssh_call *call = owner;
    finish(call, ssh_session_fail_silent(call->host, call->timeout_ms, &call->reply->error));
}

static int frame_arguments(const char *const *arguments, struct buffer *out, cordon_error *error)
{
    AUTO(strings_free) struct strings list = { 0 };
    AUTO(buffer_free) struct buffer body = { 0 };
    while (arguments && *arguments)
        strings_add(&list, *arguments++);
    buffer_put_strings(&body, &list);
    return list.failed ? fail_memory(error)
                       : message_encode(&(struct message){ .type = REMOTE_VERB }, &body, out, error);
}

/* `initial` has the fields that the caller chooses. */
static struct ssh_call *start(struct ssh_call initial, const char *line, const struct ssh_request *request,
                              cordon_error *error)
{
    static const struct ssh_session_handler handler = { on_greeted, on_ended };
    struct ssh_call *call = malloc(sizeof(*call));
    if (!call) {
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    *call = initial;
    call->read_fd = call->write_fd = -1;
    call->read_watch = (struct watch){ .ready = on_output, .owner = call };
    call->write_watch = (struct watch){ .ready = on_writable, .owner = call };
    call->deadline = (struct timer){ .due = on_timeout, .owner = call };
    call->timeout_ms = request->timeout_ms ? request->timeout_ms : call->host->timeout_ms;
    int status = line ? 0 : frame_arguments(request->arguments, &call->input, error);
    if (request->input && request->input->size)
        buffer_add(&call->input, request->input->data, request->input->size);
    if (status == 0 && call->input.failed)
        status = fail_memory(error);
    if (status < 0 || !(call->session = ssh_session_start(call->loop, call->host, line, NULL, &handler, call, error))) {
        ssh_call_free(call);
        return NULL;
    }
    timer_start(call->loop, &call->deadline, call->timeout_ms);
    return call;
}

struct ssh_call *ssh_call_start(struct loop *loop, const struct host *host, const struct ssh_request *request,
                                struct ssh_reply *reply, void (*done)(void *owner), void *owner, cordon_error *error)
{
    *reply = (struct ssh_reply){ 0 };
    return start((struct ssh_call){ .loop = loop, .host = host, .reply = reply, .done = done, .owner = owner }, NULL,
                 request, error);
}

void ssh_call_free(struct ssh_call *call)
{
    if (!call)
        return;
    stop(call);
    buffer_free(&call->input);
    free(call);
}

void ssh_reply_free(struct ssh_reply *reply)
{
    buffer_free(&reply->output);
    buffer_free(&reply->errors);
}

int ssh_call_script(const struct host *host, const char *line, const struct buffer *input, uint64_t timeout_ms,
                    struct ssh_reply *reply)
{
    const struct ssh_request request = { .input = input, .timeout_ms = timeout_ms };
    AUTO(loop_free) struct loop loop = { 0 };
    bool done = false;
    *reply = (struct ssh_reply){ 0 };
    const struct ssh_call initial = {
        .loop = &loop, .host = host, .reply = reply, .done = loop_set_flag, .owner = &done
    };
    struct ssh_call *call = start(initial, line, &request, &reply->error);
    while (call && !done && loop_turn(&loop, &reply->error) == 0)
        continue;
    ssh_call_free(call);
    if (!done)
        reply->status = -reply->error.code;
    return reply->status;
}
