#include "base/progress.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/helper.h"
#include "providers/kubernetes/helper/controller.h"
#include "providers/kubernetes/manifest.h"
#include "providers/kubernetes/pod.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

enum { EXPLAIN_PATIENCE_MS = 5000, EXPLAIN_STEP_MS = 300 };

void tender_set_lost(bool lost)
{
    eventfd_t count;
    if (lost)
        eventfd_write(KUBE_LOST_FD, 1);
    else
        eventfd_read(KUBE_LOST_FD, &count);
}

static void tell_progress(void *owner, const char *line)
{
    (void)owner;
    kube_send(KUBE_CONTROL_FD, KUBE_PROGRESS, json_pack("{so}", "text", json_text(line)), NULL);
}

/* The kubelet takes a moment to tell of a container's end. */
static json_t *explain(const struct tender *tender)
{
    cordon_error reason = tender->verdict;
    int ended = reason.code != 0;
    for (uint64_t end_ms = clock_now_ms() + EXPLAIN_PATIENCE_MS; ended == 0 && clock_now_ms() < end_ms;)
        if ((ended = pod_has_ended(tender, CONTAINER_SANDBOX, &reason)) == 0)
            poll(NULL, 0, EXPLAIN_STEP_MS);
    return ended <= 0 ? json_object()
                      : json_pack("{so sb}", "message", json_text(reason.message), "out_of_memory",
                                  reason.code == CORDON_ERROR_LIMIT);
}

void tender_hear_keeper(struct tender *tender)
{
    AUTO_JSON json_t *question = kube_receive(KUBE_CONTROL_FD, NULL, NULL);
    if (question)
        kube_send(KUBE_CONTROL_FD, KUBE_ANSWER, explain(tender), NULL);
    tender->dismissed = !question;
}

void tender_pause(struct tender *tender, int pause_ms)
{
    if (poll(&(struct pollfd){ .fd = KUBE_CONTROL_FD, .events = POLLIN }, 1, pause_ms) > 0)
        tender_hear_keeper(tender);
}

static uint64_t number_of(const json_t *request, const char *name)
{
    return (uint64_t)json_integer_value(json_object_get(request, name));
}

static int answer(enum exposure exposure, cordon_error *error)
{
    return kube_send(KUBE_CONTROL_FD, KUBE_ANSWER, json_pack("{si}", "exposure", exposure), error);
}

/* Returns the exposure. */
static int start_pod(struct tender *tender, const json_t *request, const json_t *manifest, int exposure,
                     cordon_error *error)
{
    int status = pod_create(tender, manifest, tender->name, ROLE_SANDBOX, error);
    if (status < 0)
        return status;
    if (exposure == EXPOSURE_NONE && !trial_prepare(tender, json_object_get(request, "witness")))
        exposure = EXPOSURE_UNTESTED;
    AUTO_JSON json_t *pod = pod_await(tender, tender->name, CONTAINER_LOAD, error);
    if (!pod)
        return -error->code;
    return exposure == EXPOSURE_NONE ? (int)trial_judge(tender, pod) : exposure;
}

/* Makes pods only where there is a policy to try. */
static int examine(struct tender *tender, const json_t *request, cordon_error *error)
{
    const json_t *witness = json_object_get(request, "witness");
    int exposure = trial_read_policies(tender, witness, error);
    int status = exposure < 0 ? exposure : pod_rehearse(tender, json_object_get(request, "pod"), error);
    if (status < 0)
        return status;
    if (exposure == EXPOSURE_NONE)
        exposure = start_pod(tender, request, witness, exposure, error);
    return exposure < 0 ? exposure : answer((enum exposure)exposure, error);
}

static int run(struct tender *tender, const json_t *request, cordon_error *error)
{
    const json_t *manifest = json_object_get(request, "pod");
    int exposure = trial_read_policies(tender, manifest, error);
    if (exposure > EXPOSURE_NONE && json_is_true(json_object_get(request, "needs_isolation")))
        return answer((enum exposure)exposure, error); /* which the keeper will refuse */
    if (exposure < 0 || (exposure = start_pod(tender, request, manifest, exposure, error)) < 0)
        return exposure;
    if (answer((enum exposure)exposure, error) < 0)
        return -error->code;
    uint64_t loading_ms = clock_now_ms();
    attach_run(tender, CONTAINER_LOAD, (const int[]){ KUBE_TRANSFER_FD }, 1);
    tender->began_ms += clock_now_ms() - loading_ms;
    /* A loader that has ended may well have done its work. */
    if (tender->verdict.code && tender->verdict.code != CORDON_ERROR_GONE)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "%s", tender->verdict.message);
    tender->verdict.code = 0;
    AUTO_JSON json_t *pod = tender->dismissed ? NULL : pod_await(tender, tender->name, CONTAINER_RELAY, error);
    if (!pod || answer((enum exposure)exposure, error) < 0)
        return tender->dismissed ? 0 : -error->code;
    if (!json_is_true(json_object_get(request, "one_shot")))
        tender->waits_until_ms = clock_now_ms() + number_of(request, "lifetime_ms");
    attach_run(tender, CONTAINER_RELAY,
               (const int[]){ [LANE_SERVICE] = KUBE_SERVICE_FD, [LANE_CHANNEL] = KUBE_CHANNEL_FD }, 2);
    return 0;
}

/* It may be on a disk that is to be unmounted while the sandbox lives. */
static void leave_working_directory(void)
{
    for (const char *at = getenv("KUBECONFIG"); at && *(at += strspn(at, ":")); at += strcspn(at, ":"))
        if (*at != '/')
            return;
    if (chdir("/") < 0)
        return;
}

static int serve(struct tender *tender, uint16_t type, const json_t *request, cordon_error *error)
{
    *tender = (struct tender){ .name = json_member_text(request, "name"),
                               .schedule_timeout_ms = number_of(request, "schedule_timeout_ms"),
                               .start_timeout_ms = number_of(request, "start_timeout_ms"),
                               .reconnect_timeout_ms = number_of(request, "reconnect_timeout_ms"),
                               .began_ms = clock_now_ms() };
    if (!tender->name || !cluster_from_json(&tender->cluster, json_object_get(request, "cluster")))
        return fail(error, CORDON_ERROR_PROTOCOL, "cordon-kube is of another version: install Cordon again");
    if (lease_take(tender->name, tender->owner, error) < 0) /* held until this process ends */
        return -error->code;
    leave_working_directory();
    return type == KUBE_EXAMINE ? examine(tender, request, error) : run(tender, request, error);
}

int kube_main(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    /* Whatever ends the keeper along with its whole service must leave time to remove the pod. */
    static const int ignored[] = { SIGPIPE, SIGHUP, SIGINT, SIGTERM };
    static struct tender tender;
    cordon_error error;
    uint16_t type = 0;
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        (void)signal(ignored[i], SIG_IGN);
    progress_listen(tell_progress, NULL);
    AUTO_JSON json_t *request = kube_receive(KUBE_CONTROL_FD, &type, NULL);
    if (request && serve(&tender, type, request, &error) < 0) {
        AUTO(buffer_free) struct buffer body = { 0 };
        tender.verdict = error;
        message_put_error(&body, &error);
        message_send(KUBE_CONTROL_FD, &(struct message){ .type = KUBE_FAILED }, &body, -1, NULL);
    }
    while (!tender.dismissed)
        tender_hear_keeper(&tender);
    if (pods_remove(&tender))
        kube_send(KUBE_CONTROL_FD, KUBE_REMOVED, json_object(), NULL);
    return 0;
}
