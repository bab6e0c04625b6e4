#include "base/scope.h"
#include "os/clock.h"
#include "providers/kubernetes/helper/controller.h"
#include "providers/kubernetes/pod.h"
#include "providers/kubernetes/resumable_stream.h"

enum {
    LOST_AFTER_MS = 10 * 1000, /* of one attempt. With the session's patience, less than a keeper gives a guest. */
    ATTEMPT_MS = 40 * 1000,
    MIN_PAUSE_MS = 100,
    MAX_PAUSE_MS = 4000,
};

struct attachment {
    struct tender *tender;
    const char *container;
    struct loop loop;
    struct session session;
    struct watch control;
    struct timer patience;
    bool late;
};

static void on_control(void *owner, short revents)
{
    (void)revents;
    tender_hear_keeper(((struct attachment *)owner)->tender);
}

static void on_late(void *owner)
{
    struct attachment *attachment = owner;
    if (attachment->late)
        session_detach(&attachment->session);
    attachment->late = true;
    tender_set_lost(true);
    timer_start(&attachment->loop, &attachment->patience, ATTEMPT_MS - LOST_AFTER_MS);
}

static bool is_over(const struct attachment *attachment)
{
    return attachment->tender->dismissed || attachment->session.failure.code || session_finished(&attachment->session);
}

/* Returns whether the other end was reached. */
static bool connect_once(struct attachment *attachment, cordon_error *complaint)
{
    struct tender *tender = attachment->tender;
    struct session *session = &attachment->session;
    struct kubectl kubectl;
    bool reached = false;
    if (kubectl_start(
            &kubectl, &tender->cluster,
            ARGUMENTS("exec", "--stdin", tender->name, "--container", attachment->container, "--", POD_PROGRAM, "join"),
            complaint) < 0)
        return false;
    session_attach(session, take_fd(&kubectl.out), take_fd(&kubectl.in));
    attachment->late = false;
    timer_start(&attachment->loop, &attachment->patience, LOST_AFTER_MS);
    while (session->attached && !is_over(attachment) && loop_turn(&attachment->loop, NULL) == 0) {
        if (reached || !session->greeted)
            continue;
        reached = true;
        timer_stop(&attachment->patience);
        tender_set_lost(false);
    }
    timer_stop(&attachment->patience);
    session_detach(session);
    kubectl_stop(&kubectl, complaint);
    return reached;
}

/* Only the cluster's own word makes a pod gone. */
static bool gives_up(struct attachment *attachment, uint64_t away_since_ms, const cordon_error *complaint)
{
    struct tender *tender = attachment->tender;
    uint64_t now_ms = clock_now_ms();
    cordon_error reason;
    tender_set_lost(true);
    if (pod_has_ended(tender, attachment->container, &reason) > 0) {
        tender->verdict = reason;
        tender_set_lost(false);
    } else if (now_ms - away_since_ms >= tender->reconnect_timeout_ms && now_ms >= tender->waits_until_ms) {
        error_set(&tender->verdict, CORDON_ERROR_UNAVAILABLE, "its pod is out of reach, and will end by itself (%s)",
                  complaint->message);
    }
    return tender->verdict.code;
}

void attach_run(struct tender *tender, const char *container, const int *lanes, size_t count)
{
    struct attachment attachment = { tender, container, .control = { .ready = on_control, .owner = &attachment },
                                     .patience = { .due = on_late, .owner = &attachment } };
    uint64_t away_since_ms = clock_now_ms();
    int pause_ms = MIN_PAUSE_MS;
    session_open(&attachment.session, &attachment.loop, lanes, count);
    watch_set(&attachment.loop, &attachment.control, KUBE_CONTROL_FD, POLLIN);
    for (cordon_error complaint; !is_over(&attachment);) {
        if (connect_once(&attachment, &complaint)) {
            away_since_ms = clock_now_ms();
            pause_ms = MIN_PAUSE_MS;
        } else if (is_over(&attachment) || gives_up(&attachment, away_since_ms, &complaint)) {
            break;
        }
        if (!is_over(&attachment))
            tender_pause(tender, pause_ms);
        pause_ms = 2 * pause_ms < MAX_PAUSE_MS ? 2 * pause_ms : MAX_PAUSE_MS;
    }
    if (tender->dismissed && !tender->verdict.code)
        tender_set_lost(false); /* the removal will show */
    if (attachment.session.failure.code)
        tender->verdict = attachment.session.failure;
    watch_stop(&attachment.control);
    session_close(&attachment.session);
    loop_free(&attachment.loop);
}
