#include "providers/vm/init_requests.h"

#include "base/scope.h"
#include "os/clock.h"
#include "os/wait.h"
#include "providers/common/usage_report.h"
#include "providers/vm/init_protocol.h"

#include <sys/random.h>

enum { USAGE_TIMEOUT_MS = 5000, FREEZE_TIMEOUT_MS = 15 * 1000 };

static int send_with_clock_and_seed(struct init_link *link, enum init_request type, struct buffer *body,
                                    cordon_error *error)
{
    char seed[MACHINE_SEED_BYTES];
    if (getentropy(seed, sizeof(seed)) < 0)
        return fail_errno(error, "get a seed for the virtual machine");
    buffer_put_u64(body, (uint64_t)clock_wall_ms());
    buffer_add(body, seed, sizeof(seed));
    return files_send_body(link->service, type, body, error);
}

int init_requests_configure(struct init_link *link, const struct plan *plan, const struct limits *limits,
                            cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_u32(&body, plan->uid);
    buffer_put_u32(&body, plan->gid);
    buffer_put_u64(&body, limits->memory_bytes);
    buffer_put_u64(&body, limits->milli_cpus);
    buffer_put_u64(&body, limits->pids);
    return send_with_clock_and_seed(link, INIT_CONFIGURE, &body, error);
}

static int receive_answer(struct init_link *link, cordon_error *error)
{
    struct files_link *service = link->service;
    service->timeout_ms = USAGE_TIMEOUT_MS; /* for the rest of one that has begun to arrive */
    int type = files_receive(service, error);
    service->timeout_ms = FILES_TIMEOUT_MS;
    link->unanswered--;
    if (type == INIT_USAGE)
        usage_report_merge(&link->usage, usage_report_get(&service->message.body));
    else if (type >= 0 && type != FILES_DONE)
        return files_unexpected(&service->message, error);
    return type < 0 ? type : 0;
}

static int await_answers(struct init_link *link, int timeout_ms, cordon_error *error)
{
    int status = 0;
    while (status == 0 && link->unanswered)
        status = wait_ready(link->service->socket, POLLIN, timeout_ms)
                     ? receive_answer(link, error)
                     : fail(error, CORDON_ERROR_TIMEOUT, "the virtual machine does not answer");
    return status;
}

static int ask(struct init_link *link, enum init_request type, int timeout_ms, cordon_error *error)
{
    int status = files_send(link->service, type, NULL, 0, error);
    link->unanswered += status == 0;
    return status < 0 ? status : await_answers(link, timeout_ms, error);
}

void init_requests_usage(struct init_link *link)
{
    cordon_error ignored;
    if (await_answers(link, link->is_thawing ? USAGE_TIMEOUT_MS : 0, &ignored) == 0)
        ask(link, INIT_USAGE, USAGE_TIMEOUT_MS, &ignored);
    link->is_thawing = false;
}

int init_requests_freeze(struct init_link *link, cordon_error *error)
{
    cordon_error ignored;
    int status = ask(link, INIT_FREEZE, FREEZE_TIMEOUT_MS, error);
    if (status < 0)
        init_requests_thaw(link, &ignored);
    return status;
}

int init_requests_thaw(struct init_link *link, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    int status = send_with_clock_and_seed(link, INIT_THAW, &body, error);
    link->unanswered += status == 0;
    link->is_thawing = true;
    return status;
}

int init_requests_catch_up(struct init_link *link, cordon_error *error)
{
    return await_answers(link, FILES_TIMEOUT_MS, error);
}
