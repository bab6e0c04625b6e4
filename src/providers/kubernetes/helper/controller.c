#include "providers/kubernetes/helper/controller.h"

#include "base/scope.h"
#include "os/clock.h"
#include "os/wait.h"
#include "os/wakeup.h"
#include "providers/kubernetes/helper/pod_status.h"
#include "providers/kubernetes/pod.h"

enum { EXPLAIN_TIMEOUT_MS = 5000, EXPLAIN_STEP_MS = 300 };

void controller_set_lost(bool lost)
{
    if (lost)
        wakeup_send(CONTROLLER_LOST_FD);
    else
        wakeup_clear(CONTROLLER_LOST_FD);
}

/* The kubelet takes a moment to tell of a container's end. */
static json_t *explain(const struct controller *controller)
{
    cordon_error reason = controller->failure;
    int ended = reason.code != 0;
    for (uint64_t end_ms = clock_now_ms() + EXPLAIN_TIMEOUT_MS; ended == 0 && clock_now_ms() < end_ms;)
        if ((ended = pod_status_ask_if_ended(&controller->cluster, controller->name, CONTAINER_SANDBOX, &reason)) == 0)
            poll(NULL, 0, EXPLAIN_STEP_MS);
    return ended <= 0 ? json_object() : helper_link_explanation(reason.message, reason.code == CORDON_ERROR_LIMIT);
}

void controller_serve_keeper(struct controller *controller)
{
    uint16_t type;
    AUTO_JSON json_t *question = helper_link_next_request(&type);
    if (question)
        helper_link_answer(explain(controller), NULL);
    controller->keeper_gone = !question;
}

void controller_pause(struct controller *controller, int pause_ms)
{
    if (wait_ready(HELPER_SOCKET_FD, POLLIN, pause_ms))
        controller_serve_keeper(controller);
}
