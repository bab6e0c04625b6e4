#include "providers/kubernetes/pod_requests.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/wait.h"

#include <string.h>

/* A keeper that is deaf for much longer is taken for stuck. */
enum { METER_PATIENCE_MS = 5000, DEADLINE_PATIENCE_MS = 10 * 1000, MAX_UNANSWERED = 64 };

static void keep_highest(struct usage *usage, struct cursor *body)
{
    int64_t *figures[] = { &usage->cpu_us, &usage->peak_memory_bytes, &usage->oom_kills, &usage->refused_forks };
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        int64_t fresh = (int64_t)cursor_u64(body);
        *figures[i] = fresh > *figures[i] ? fresh : *figures[i];
    }
}

/* Until every question has had its answer, the last of which is then the link's message. */
static int catch_up(struct service *service, int patience_ms, bool while_lost, cordon_error *error)
{
    for (; service->unanswered; service->unanswered--) {
        struct pollfd waits[] = { { service->link.socket, POLLIN, 0 }, { while_lost ? -1 : service->lost, POLLIN, 0 } };
        wait_any(waits, COUNT_OF(waits), patience_ms);
        if (!waits[0].revents)
            return fail(error, CORDON_ERROR_UNAVAILABLE, "the pod is out of reach");
        int type = files_receive(&service->link, error);
        if (type < 0)
            return type;
        if (type == POD_USAGE)
            keep_highest(&service->usage, &service->link.message.body);
    }
    return 0;
}

static int ask(struct service *service, enum pod_order type, const struct buffer *body, cordon_error *error)
{
    if (service->unanswered >= MAX_UNANSWERED)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "the pod is out of reach");
    int status = files_send_body(&service->link, type, body, error);
    service->unanswered += status == 0;
    return status;
}

int service_report(struct service *service, uint64_t patience_ms, struct pod_report *report, cordon_error *error)
{
    AUTO(strings_free) struct strings variables = { 0 };
    struct cursor *body = &service->link.message.body;
    int status = ask(service, POD_REPORT, &(struct buffer){ 0 }, error);
    if (status < 0 || (status = catch_up(service, (int)patience_ms, true, error)) < 0)
        return status;
    report->limits.memory_bytes = cursor_u64(body);
    report->limits.milli_cpus = cursor_u64(body);
    report->limits.pids = cursor_u64(body);
    report->landlock_abi = cursor_u8(body);
    cursor_strings(body, &variables);
    if (service->link.message.type != POD_REPORT || body->failed)
        return files_unexpected(&service->link.message, error);
    /* These are the kubelet's and the runtime's, and not the image's. */
    report->variables = json_array();
    for (size_t i = 0; i < variables.count; i++)
        if (!text_after(variables.items[i], "KUBERNETES_") && !text_after(variables.items[i], "HOSTNAME="))
            json_array_append_new(report->variables, json_text(variables.items[i]));
    return 0;
}

void service_meter(struct service *service)
{
    cordon_error ignored;
    if (catch_up(service, 0, false, &ignored) == 0 && ask(service, POD_USAGE, &(struct buffer){ 0 }, &ignored) == 0)
        catch_up(service, METER_PATIENCE_MS, false, &ignored);
}

int service_set_deadline(struct service *service, uint64_t left_ms, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_u64(&body, left_ms);
    catch_up(service, 0, false, error);
    int status = ask(service, POD_DEADLINE, &body, error);
    return status < 0 ? status : catch_up(service, DEADLINE_PATIENCE_MS, false, error);
}

int service_ask_for_tree(struct service *service, const char *place, cordon_error *error)
{
    int status = catch_up(service, FILES_PATIENCE_MS, true, error);
    return status < 0 ? status : files_send(&service->link, POD_SEND_BACK, place, strlen(place) + 1, error);
}
