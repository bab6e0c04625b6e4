#include "providers/kubernetes/helper_link.h"

#include "base/progress.h"
#include "base/scope.h"
#include "os/clock.h"
#include "os/helper.h"
#include "os/wait.h"

#include <sys/eventfd.h>
#include <sys/socket.h>

enum { REMOVAL_PATIENCE_MS = 120 * 1000, LOST_PATIENCE_MS = 3000, STEP_MS = 100 };

const char *exposure_text(enum exposure exposure)
{
    static const char *const texts[] = {
        [EXPOSURE_NO_POLICY] = "the namespace has no NetworkPolicy " NETWORK_POLICY_NAME " that Cordon may read, so "
                               "internet sockets are denied altogether: apply Cordon's network-policy.yaml",
        [EXPOSURE_OTHER_POLICY] = "a NetworkPolicy in the namespace lets traffic through to or from Cordon's pods, so "
                                  "internet sockets are denied altogether: give sandboxes a namespace of their own",
        [EXPOSURE_IGNORED] = "the cluster does not enforce NetworkPolicy, so internet sockets are denied altogether: "
                             "use a network plugin that does",
        [EXPOSURE_UNTESTED] = "NetworkPolicy could not be shown to hold, so internet sockets are denied altogether: "
                              "let pods labelled cordon.role=witness start and reach each other",
    };
    return texts[(size_t)exposure < COUNT_OF(texts) ? exposure : EXPOSURE_UNTESTED];
}

static void close_all(struct kube_link *link)
{
    for (size_t i = 0; i < COUNT_OF(link->fds); i++)
        close_fd(&link->fds[i]);
}

int kube_link_open(struct kube_link *link, cordon_error *error)
{
    AUTO(close_all) struct kube_link theirs = NO_KUBE_LINK;
    AUTO(close_all) struct kube_link ours = NO_KUBE_LINK;
    for (int i = KUBE_CONTROL_FD; i < KUBE_FD_COUNT; i++) {
        int pair[2] = { -1, -1 };
        if (i == KUBE_LOST_FD ? (pair[0] = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0
                              : socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
            return fail_errno(error, "make a socket for cordon-kube");
        ours.fds[i] = pair[0];
        theirs.fds[i] = pair[1];
    }
    struct kube_link given = theirs;
    given.fds[KUBE_LOST_FD] = ours.fds[KUBE_LOST_FD];
    const struct helper helper = { "cordon-kube", .fds = given.fds, .fd_count = KUBE_FD_COUNT, .detaches = true };
    int status = helper_start(&helper, NULL, error);
    if (status < 0)
        return status;
    *link = ours;
    ours = NO_KUBE_LINK;
    return 0;
}

int kube_send(int control, enum kube_message type, json_t *value, cordon_error *error)
{
    AUTO_FREE char *text = json_finish(value, error);
    AUTO(buffer_free) struct buffer body = { 0 };
    if (!text)
        return -CORDON_ERROR_SYSTEM;
    buffer_put_string(&body, text);
    return message_send(control, &(struct message){ .type = type }, &body, -1, error);
}

json_t *kube_receive(int control, uint16_t *type, cordon_error *error)
{
    AUTO(buffer_free) struct buffer storage = { 0 };
    struct message message;
    while (message_receive(control, &message, &storage, -1, NULL) == 0) {
        if (message.type == KUBE_FAILED) {
            message_get_error(&message.body, error);
            return NULL;
        }
        AUTO_JSON json_t *value = json_loads(cursor_string(&message.body), 0, NULL);
        if (!value)
            break;
        if (type)
            *type = message.type;
        if (message.type != KUBE_PROGRESS)
            return take_pointer(&value);
        if (json_member_text(value, "text"))
            progress_tell(json_member_text(value, "text"));
    }
    error_set(error, CORDON_ERROR_GONE, "cordon-kube, which relays to the pod, has ended");
    return NULL;
}

static enum removal await_removal(const struct kube_link *link)
{
    AUTO(buffer_free) struct buffer storage = { 0 };
    struct message message;
    int control = link->fds[KUBE_CONTROL_FD];
    for (uint64_t began_ms = clock_now_ms();;) {
        bool lost = wait_ready(link->fds[KUBE_LOST_FD], POLLIN, 0);
        if (clock_now_ms() - began_ms > (lost ? LOST_PATIENCE_MS : REMOVAL_PATIENCE_MS))
            return REMOVAL_PENDING;
        if (!wait_ready(control, POLLIN, STEP_MS))
            continue;
        if (message_receive(control, &message, &storage, REMOVAL_PATIENCE_MS, NULL) < 0)
            return REMOVAL_ABANDONED;
        if (message.type == KUBE_REMOVED) {
            wait_ready(control, POLLHUP, REMOVAL_PATIENCE_MS); /* for its exit */
            return REMOVAL_DONE;
        }
    }
}

enum removal kube_link_close(struct kube_link *link)
{
    if (link->fds[KUBE_CONTROL_FD] < 0)
        return REMOVAL_DONE;
    /* A child that the host program forked may hold a copy, which a plain close would leave open. */
    shutdown(link->fds[KUBE_CONTROL_FD], SHUT_WR);
    enum removal removal = await_removal(link);
    close_all(link);
    return removal;
}
