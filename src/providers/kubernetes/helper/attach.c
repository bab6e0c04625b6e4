#include "providers/kubernetes/helper/attach.h"

#include "base/scope.h"
#include "os/clock.h"
#include "providers/kubernetes/helper/controller.h"
#include "providers/kubernetes/helper/pod_status.h"
#include "providers/kubernetes/pod.h"
#include "providers/kubernetes/resumable_stream.h"

enum {
    LOST_AFTER_MS = 10 * 1000, /* of one attempt. With the missed keep-alives, less than a keeper gives a guest. */
    ATTEMPT_MS = 40 * 1000,
    MIN_PAUSE_MS = 100,
    MAX_PAUSE_MS = 4000,
};

struct attachment {
    struct controller *controller;
    const char *container;
    struct loop loop;
    struct resumable_stream stream;
    struct watch control;
    struct timer timeout;
    bool late;
};

static void on_control(void *owner, short revents)
{
    (void)revents;
    controller_serve_keeper(((struct attachment *)owner)->controller);
}

static void on_timeout(void *owner)
{
    struct attachment *attachment = owner;
    if (attachment->late)
        resumable_stream_detach(&attachment->stream);
    attachment->late = true;
    controller_set_lost(true);
    timer_start(&attachment->loop, &attachment->timeout, ATTEMPT_MS - LOST_AFTER_MS);
}

static bool is_over(const struct attachment *attachment)
{
    return attachment->controller->keeper_gone || attachment->stream.failure.code ||
           resumable_stream_finished(&attachment->stream);
}

/* Returns whether the other end was reached. */
static bool connect_once(struct attachment *attachment, cordon_error *failure)
{
    struct controller *controller = attachment->controller;
    struct resumable_stream *stream = &attachment->stream;
    struct kubectl kubectl;
    bool reached = false;
    if (kubectl_start(&kubectl, &controller->cluster,
                      ARGUMENTS("exec", "--stdin", controller->name, "--container", attachment->container, "--",
                                POD_PROGRAM, POD_COMMAND_JOIN),
                      failure) < 0)
        return false;
    resumable_stream_attach(stream, take_fd(&kubectl.out), take_fd(&kubectl.in));
    attachment->late = false;
    timer_start(&attachment->loop, &attachment->timeout, LOST_AFTER_MS);
    while (stream->attached && !is_over(attachment) && loop_turn(&attachment->loop, NULL) == 0) {
        if (reached || !stream->established)
            continue;
        reached = true;
        timer_stop(&attachment->timeout);
        controller_set_lost(false);
    }
    timer_stop(&attachment->timeout);
    resumable_stream_detach(stream);
    kubectl_stop(&kubectl, failure);
    return reached;
}

/* A pod counts as gone only when the cluster says so. */
static bool gives_up(struct attachment *attachment, uint64_t away_since_ms, const cordon_error *failure)
{
    struct controller *controller = attachment->controller;
    uint64_t now_ms = clock_now_ms();
    cordon_error reason;
    controller_set_lost(true);
    if (pod_status_ask_if_ended(&controller->cluster, controller->name, attachment->container, &reason) > 0) {
        controller->failure = reason;
        controller_set_lost(false);
    } else if (now_ms - away_since_ms >= controller->reconnect_timeout_ms && now_ms >= controller->waits_until_ms) {
        error_set(&controller->failure, CORDON_ERROR_UNAVAILABLE,
                  "its pod is out of reach, and will end by itself (%s)", failure->message);
    }
    return controller->failure.code;
}

void attach_run(struct controller *controller, const char *container, const int *substreams, size_t count)
{
    struct attachment attachment = { controller, container, .control = { .ready = on_control, .owner = &attachment },
                                     .timeout = { .due = on_timeout, .owner = &attachment } };
    uint64_t away_since_ms = clock_now_ms();
    int pause_ms = MIN_PAUSE_MS;
    resumable_stream_open(&attachment.stream, &attachment.loop, substreams, count);
    watch_set(&attachment.loop, &attachment.control, HELPER_SOCKET_FD, POLLIN);
    for (cordon_error failure; !is_over(&attachment);) {
        if (connect_once(&attachment, &failure)) {
            away_since_ms = clock_now_ms();
            pause_ms = MIN_PAUSE_MS;
        } else if (is_over(&attachment) || gives_up(&attachment, away_since_ms, &failure)) {
            break;
        }
        if (!is_over(&attachment))
            controller_pause(controller, pause_ms);
        pause_ms = 2 * pause_ms < MAX_PAUSE_MS ? 2 * pause_ms : MAX_PAUSE_MS;
    }
    if (controller->keeper_gone && !controller->failure.code)
        controller_set_lost(false); /* the removal will show */
    if (attachment.stream.failure.code)
        controller->failure = attachment.stream.failure;
    watch_stop(&attachment.control);
    resumable_stream_close(&attachment.stream);
    loop_free(&attachment.loop);
}
