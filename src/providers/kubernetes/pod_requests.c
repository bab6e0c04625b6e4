#include "providers/kubernetes/pod_requests.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/wait.h"
#include "providers/common/usage_report.h"

#include <string.h>

/* A keeper that is unresponsive for much longer is taken for stuck. */
enum { USAGE_TIMEOUT_MS = 5000, DEADLINE_TIMEOUT_MS = 10 * 1000, MAX_UNANSWERED = 64 };

/* Until every question has had its answer, the last of which is then the link's message. */
static int catch_up(struct pod_requests *relay, int timeout_ms, bool while_lost, cordon_error *error)
{
    for (; relay->unanswered; relay->unanswered--) {
        struct pollfd waits[] = { { relay->link.socket, POLLIN, 0 }, { while_lost ? -1 : relay->lost, POLLIN, 0 } };
        wait_any(waits, COUNT_OF(waits), timeout_ms);
        if (!waits[0].revents)
            return fail(error, CORDON_ERROR_UNAVAILABLE, "the pod is out of reach");
        int type = files_receive(&relay->link, error);
        if (type < 0)
            return type;
        if (type == POD_USAGE)
            usage_report_merge(&relay->usage, usage_report_get(&relay->link.message.body));
    }
    return 0;
}

static int ask(struct pod_requests *relay, enum pod_request type, const struct buffer *body, cordon_error *error)
{
    if (relay->unanswered >= MAX_UNANSWERED)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "the pod is out of reach");
    int status = files_send_body(&relay->link, type, body, error);
    relay->unanswered += status == 0;
    return status;
}

int pod_requests_report(struct pod_requests *relay, uint64_t timeout_ms, struct pod_report *report, cordon_error *error)
{
    AUTO(strings_free) struct strings variables = { 0 };
    struct cursor *body = &relay->link.message.body;
    int status = ask(relay, POD_REPORT, &(struct buffer){ 0 }, error);
    if (status < 0 || (status = catch_up(relay, (int)timeout_ms, true, error)) < 0)
        return status;
    report->limits.memory_bytes = cursor_u64(body);
    report->limits.milli_cpus = cursor_u64(body);
    report->limits.pids = cursor_u64(body);
    report->landlock_abi = cursor_u8(body);
    cursor_strings(body, &variables);
    if (relay->link.message.type != POD_REPORT || body->failed)
        return files_unexpected(&relay->link.message, error);
    /* These are the kubelet's and the runtime's, and not the image's. */
    report->variables = json_array();
    for (size_t i = 0; i < variables.count; i++)
        if (!text_after(variables.items[i], "KUBERNETES_") && !text_after(variables.items[i], "HOSTNAME="))
            json_array_append_new(report->variables, json_text(variables.items[i]));
    return 0;
}

void pod_requests_update_usage(struct pod_requests *relay)
{
    cordon_error ignored;
    if (catch_up(relay, 0, false, &ignored) == 0 && ask(relay, POD_USAGE, &(struct buffer){ 0 }, &ignored) == 0)
        catch_up(relay, USAGE_TIMEOUT_MS, false, &ignored);
}

int pod_requests_set_deadline(struct pod_requests *relay, uint64_t left_ms, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_u64(&body, left_ms);
    catch_up(relay, 0, false, error);
    int status = ask(relay, POD_DEADLINE, &body, error);
    return status < 0 ? status : catch_up(relay, DEADLINE_TIMEOUT_MS, false, error);
}

int pod_requests_ask_for_tree(struct pod_requests *relay, const char *place, cordon_error *error)
{
    int status = catch_up(relay, FILES_TIMEOUT_MS, true, error);
    return status < 0 ? status : files_send(&relay->link, POD_SEND_BACK, place, strlen(place) + 1, error);
}
