#include "providers/kubernetes/controller_link.h"

#include "base/scope.h"
#include "os/clock.h"
#include "os/helper.h"
#include "os/wait.h"
#include "os/wakeup.h"
#include "protocol/message.h"

#include <sys/socket.h>

enum { REMOVAL_TIMEOUT_MS = 120 * 1000, LOST_TIMEOUT_MS = 3000, STEP_MS = 100 };

static void close_all(struct controller_link *link)
{
    for (size_t i = 0; i < COUNT_OF(link->fds); i++)
        close_fd(&link->fds[i]);
}

int controller_link_open(struct controller_link *link, cordon_error *error)
{
    AUTO(close_all) struct controller_link theirs = NO_CONTROLLER_LINK;
    AUTO(close_all) struct controller_link ours = NO_CONTROLLER_LINK;
    for (int i = CONTROLLER_LOST_FD; i < CONTROLLER_FD_COUNT; i++) {
        int pair[2] = { -1, -1 };
        if (i == CONTROLLER_LOST_FD ? (pair[0] = wakeup_open()) < 0
                                    : socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
            return fail_errno(error, "make a socket for cordon-kube");
        ours.fds[i] = pair[0];
        theirs.fds[i] = pair[1];
    }
    struct controller_link given = theirs;
    given.fds[CONTROLLER_LOST_FD] = ours.fds[CONTROLLER_LOST_FD];
    const struct helper helper = { "cordon-kube", .fds = given.fds, .fd_count = CONTROLLER_FD_COUNT, .detaches = true };
    int status = helper_link_open(&ours.helper, &helper, "pod", error);
    if (status < 0)
        return status;
    *link = ours;
    ours = NO_CONTROLLER_LINK;
    return 0;
}

static enum removal await_removal(const struct controller_link *link)
{
    AUTO(buffer_free) struct buffer storage = { 0 };
    struct message message;
    int control = link->helper.socket;
    for (uint64_t started_ms = clock_now_ms();;) {
        bool lost = wait_ready(link->fds[CONTROLLER_LOST_FD], POLLIN, 0);
        if (clock_now_ms() - started_ms > (lost ? LOST_TIMEOUT_MS : REMOVAL_TIMEOUT_MS))
            return REMOVAL_PENDING;
        if (!wait_ready(control, POLLIN, STEP_MS))
            continue;
        if (message_receive(control, &message, &storage, REMOVAL_TIMEOUT_MS, NULL) < 0)
            return REMOVAL_ABANDONED;
        if (message.type == CONTROLLER_REMOVED) {
            wait_ready(control, POLLHUP, REMOVAL_TIMEOUT_MS); /* for its exit */
            return REMOVAL_DONE;
        }
    }
}

enum removal controller_link_close(struct controller_link *link)
{
    if (!link->helper.job)
        return REMOVAL_DONE;
    /* This is its cue to remove the pod. */
    shutdown(link->helper.socket, SHUT_WR);
    enum removal removal = await_removal(link);
    helper_link_close(&link->helper);
    close_all(link);
    return removal;
}
