#include "sandbox/guard/service.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/cpu_pin.h"
#include "os/thread.h"
#include "os/wait.h"
#include "protocol/file_api.h"
#include "sandbox/guard/requests.h"
#include "workspace/undo/undo.h"

#include <string.h>
#include <sys/socket.h>

enum { THREAD_STACK_BYTES = 512 * 1024, LABEL_MAX_BYTES = 400, MAX_FILE_STEPS = 2 * FILES_MAX_WORKERS };

static struct guard_step *add_step(struct guard_service *service, uint32_t slot, char *label)
{
    struct guard_step *step = label ? malloc(sizeof(*step)) : NULL;
    if (!step) {
        free(label);
        return NULL;
    }
    *step = (struct guard_step){ NULL, service, slot, label, service->origin, NULL };
    step->origin.label = label;
    pthread_mutex_lock(&service->list_lock);
    step->next = service->steps;
    service->steps = step;
    pthread_mutex_unlock(&service->list_lock);
    return step;
}

static void finish_step(const struct guard_step *step)
{
    struct step *stored = step->recording ? recording_step(step->recording) : NULL;
    if (!stored || stored->dir < 0 || stored->summary.ended_us)
        return;
    undo_note_indexes(stored);
    recording_finish(step->recording);
}

static void remove_step(struct guard_step *step)
{
    struct guard_step **link = &step->service->steps;
    pthread_mutex_lock(&step->service->list_lock);
    while (*link != step)
        link = &(*link)->next;
    *link = step->next;
    pthread_mutex_unlock(&step->service->list_lock);
    if (step->service->history)
        history_end_step(step->service->history, step);
    finish_step(step);
    recording_end(step->recording);
    free(step->label);
    free(step);
}

/* The keeper hears of a file operation's step only from the guest. */
static struct guard_step *find_step(struct guard_service *service, uint32_t slot)
{
    size_t file_steps = 0;
    pthread_mutex_lock(&service->list_lock);
    struct guard_step *step = service->steps;
    for (; step && step->slot != slot; step = step->next)
        file_steps += step->slot >= GUARD_FIRST_FILE_SLOT;
    pthread_mutex_unlock(&service->list_lock);
    if (step)
        return step;
    return slot >= GUARD_FIRST_FILE_SLOT && file_steps < MAX_FILE_STEPS
               ? add_step(service, slot, strdup("(a file operation)"))
               : NULL;
}

static int serve_locked(struct guard_service *service, struct guard_request *request)
{
    if (!(request->step = find_step(service, request->message->id)))
        return ESRCH;
    if (request->message->type != GUARD_END_STEP)
        return guard_requests_serve(request);
    if (request->step->slot >= GUARD_FIRST_FILE_SLOT)
        remove_step(request->step);
    return 0;
}

static int begin_turn(struct guard_service *service, struct buffer *reply)
{
    bool follows_another;
    if (!root_locks_take(&service->root_locks, service->root_paths, service->area_count, &follows_another))
        return EBUSY;
    buffer_put_u8(reply, follows_another);
    return 0;
}

static int serve_request(struct guard_service *service, struct guard_request *request)
{
    if (request->message->type == GUARD_BEGIN_TURN)
        return begin_turn(service, request->reply);
    if (request->message->type == GUARD_END_TURN) {
        root_locks_release(&service->root_locks);
        return 0;
    }
    pthread_mutex_lock(&service->lock);
    int cause = serve_locked(service, request);
    pthread_mutex_unlock(&service->lock);
    return cause;
}

static int answer(struct guard_service *service, struct message *message)
{
    AUTO(buffer_free) struct buffer rest = { 0 };
    AUTO(buffer_free) struct buffer body = { 0 };
    struct guard_request request = { .message = message, .reply = &rest, .reply_fd = -1 };
    struct message reply = { .type = GUARD_DONE, .id = message->id };
    buffer_put_u32(&body, (uint32_t)serve_request(service, &request));
    message_discard_fds(message);
    if (rest.size)
        buffer_add(&body, rest.data, rest.size);
    if (request.reply_fd >= 0)
        message_add_fd(&reply, request.reply_fd);
    return message_send(service->socket, &reply, &body, -1, NULL);
}

/* Once the socket is shut, the broker refuses every change. */
static void *serve(void *owner)
{
    struct guard_service *service = owner;
    AUTO(buffer_free) struct buffer storage = { 0 };
    struct message message;
    struct cpu_pin pin = { 0 };
    while (wait_ready(service->socket, POLLIN, -1) &&
           message_receive(service->socket, &message, &storage, -1, NULL) == 0) {
        cpu_pin_follow(&pin, message.flags);
        if (answer(service, &message) < 0)
            break;
    }
    shutdown(service->socket, SHUT_RDWR);
    root_locks_release(&service->root_locks); /* a forked child may share the descriptor */
    close_fd(&service->root_locks.fd);
    return NULL;
}

static void on_first_request(void *owner, short revents)
{
    struct guard_service *service = owner;
    watch_stop(&service->first_request);
    service->has_thread =
        !(revents & POLLHUP) && thread_start(&service->thread, THREAD_STACK_BYTES, serve, service, NULL) == 0;
    if (!service->has_thread)
        shutdown(service->socket, SHUT_RDWR);
}

int guard_service_listen(struct guard_service *service, struct loop *loop, cordon_error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "prepare to record the command's changes");
    service->socket = ends[0];
    service->first_request = (struct watch){ .ready = on_first_request, .owner = service };
    watch_set(loop, &service->first_request, service->socket, POLLIN);
    return ends[1];
}

void guard_service_close(struct guard_service *service)
{
    if (!service)
        return;
    watch_stop(&service->first_request);
    if (service->has_thread) {
        shutdown(service->socket, SHUT_RDWR);
        pthread_join(service->thread, NULL);
    }
    while (service->steps)
        remove_step(service->steps);
    history_close(service->history);
    for (size_t i = 0; i < service->area_count; i++)
        close_fd(&service->root_fds[i]);
    close_fd(&service->socket);
    pthread_mutex_destroy(&service->lock);
    pthread_mutex_destroy(&service->list_lock);
    free(service);
}

static char *make_label(const struct strings *argv)
{
    AUTO(buffer_free) struct buffer label = { 0 };
    for (size_t i = 0; i < argv->count && label.size < LABEL_MAX_BYTES; i++)
        buffer_add_format(&label, "%s%.*s", i ? " " : "", (int)(LABEL_MAX_BYTES - label.size), argv->items[i]);
    return buffer_take(&label);
}

struct guard_step *guard_service_begin_step(struct guard_service *service, uint32_t slot, const struct strings *argv)
{
    return service ? add_step(service, slot, make_label(argv)) : NULL;
}

void guard_service_finish_step(struct guard_step *step)
{
    if (!step)
        return;
    pthread_mutex_lock(&step->service->lock);
    finish_step(step);
    pthread_mutex_unlock(&step->service->lock);
}

void guard_service_report(struct guard_step *step, json_t *result)
{
    if (!step)
        return;
    pthread_mutex_lock(&step->service->lock);
    if (step->recording)
        recording_report(step->recording, result);
    pthread_mutex_unlock(&step->service->lock);
}

void guard_service_end_step(struct guard_step *step)
{
    if (!step)
        return;
    pthread_mutex_t *lock = &step->service->lock;
    pthread_mutex_lock(lock);
    remove_step(step);
    pthread_mutex_unlock(lock);
}
