#include "sandbox/core/freeze.h"

#include "base/scope.h"
#include "os/clock.h"
#include "protocol/freeze.h"
#include "protocol/tunnel.h"

enum { TIMEOUT_MS = 20000, SHORTEST_POLL_MS = 1, LONGEST_POLL_MS = 100 };

static struct keeper *first_of(struct keeper *keeper)
{
    return keeper->first_service ? keeper->first_service : keeper;
}

static const struct freeze *freeze_of(const struct keeper *keeper)
{
    return &(keeper->first_service ? keeper->first_service : keeper)->freeze;
}

bool freeze_is_held(const struct keeper *keeper)
{
    return freeze_of(keeper)->phase != FREEZE_THAWED;
}

uint64_t freeze_clock_us(const struct keeper *keeper)
{
    const struct freeze *freeze = freeze_of(keeper);
    return (freeze_is_held(keeper) ? freeze->since_us : clock_now_us()) - freeze->total_us;
}

static void tell_guests(struct keeper *keeper, uint16_t type, const struct buffer *body)
{
    uint32_t id = ++keeper->freeze.request_id;
    for (struct keeper *service = keeper; service; service = service->next_service) {
        service->freeze.is_awaited = service->channel && type == GUEST_FREEZE;
        if (service->channel)
            channel_post(service->channel, type, id, body);
    }
}

static void ask_guests(struct keeper *keeper, enum freeze_method method)
{
    static const enum freeze_scope scopes[] = {
        [FREEZE_BY_PROVIDER] = FREEZE_TIMERS,
        [FREEZE_BY_GROUP] = FREEZE_FILE_WORKERS,
        [FREEZE_BY_GUEST] = FREEZE_PROCESSES,
    };
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_u8(&body, scopes[method]);
    keeper->freeze.method = method;
    keeper->freeze.phase = FREEZE_AWAITS_GUESTS;
    tell_guests(keeper, GUEST_FREEZE, &body);
}

/* A sandbox that cannot be thawed is of no more use, and must not pass for a running one. */
static void thaw(struct keeper *keeper)
{
    struct freeze *freeze = &keeper->freeze;
    cordon_error cause;
    int status = 0;
    timer_stop(&freeze->step);
    if (freeze->phase == FREEZE_THAWED)
        return;
    if (freeze->phase > FREEZE_AWAITS_GUESTS && freeze->method == FREEZE_BY_GROUP)
        status = resource_group_set_frozen(keeper->group, false, &cause);
    else if (freeze->phase == FREEZE_FROZEN && freeze->method == FREEZE_BY_PROVIDER)
        status = keeper->provider->pause->resume(&keeper->instance, &cause);
    if (keeper->tunnel)
        tunnel_hold_output(keeper->tunnel, false);
    tell_guests(keeper, GUEST_THAW, NULL);
    freeze->total_us += clock_now_us() - freeze->since_us;
    freeze->phase = FREEZE_THAWED;
    if (status < 0 && keeper->listener && keeper->listener->lost)
        keeper->listener->lost(keeper->owner, &cause);
    if (keeper->listener && keeper->listener->thawed)
        keeper->listener->thawed(keeper->owner);
}

static void fail_requests(struct keeper *keeper, const cordon_error *cause)
{
    struct freeze_request *request = take_pointer(&keeper->freeze.requests);
    thaw(keeper);
    for (struct freeze_request *next; request; request = next) {
        next = request->next;
        if (!request->is_answered)
            request->done(request->owner, cause);
    }
}

/* Each callback may release any request. */
static void answer_requests(struct keeper *keeper)
{
    struct freeze_request *request = keeper->freeze.requests;
    while (request && keeper->freeze.phase == FREEZE_FROZEN) {
        if (request->is_answered) {
            request = request->next;
            continue;
        }
        request->is_answered = true;
        request->done(request->owner, NULL);
        request = keeper->freeze.requests;
    }
}

static int check_possible(const struct keeper *keeper, cordon_error *error)
{
    if (keeper->lost)
        return fail(error, CORDON_ERROR_GONE, "it has ended");
    for (const struct keeper *service = keeper; service; service = service->next_service)
        if (service->channel && !service->evidence.freezes)
            return fail(error, CORDON_ERROR_REFUSED, "Cordon inside it is too old for that: build its image again");
    if (keeper->freeze.failure.code) {
        *error = keeper->freeze.failure;
        return -(int)error->code;
    }
    return 0;
}

static int stop_from_outside(struct keeper *keeper, cordon_error *error)
{
    struct freeze *freeze = &keeper->freeze;
    if (freeze->method == FREEZE_BY_GROUP) {
        freeze->phase = FREEZE_AWAITS_GROUP;
        return resource_group_set_frozen(keeper->group, true, error);
    }
    int status = freeze->method == FREEZE_BY_PROVIDER ? keeper->provider->pause->pause(&keeper->instance, error) : 0;
    if (status == 0)
        freeze->phase = FREEZE_FROZEN;
    if (status == 0 && freeze->method == FREEZE_BY_PROVIDER && keeper->tunnel)
        tunnel_hold_output(keeper->tunnel, true);
    return status;
}

static bool awaits_guest(const struct keeper *keeper)
{
    for (const struct keeper *service = keeper; service; service = service->next_service)
        if (service->channel && service->freeze.is_awaited)
            return true;
    return false;
}

static void on_step(void *owner)
{
    struct keeper *keeper = owner;
    struct freeze *freeze = &keeper->freeze;
    cordon_error cause;
    int status = check_possible(keeper, &cause);
    if (status == 0 && freeze->phase == FREEZE_AWAITS_GUESTS && !awaits_guest(keeper))
        status = stop_from_outside(keeper, &cause);
    if (status == 0 && freeze->phase == FREEZE_AWAITS_GROUP && resource_group_is_frozen(keeper->group))
        freeze->phase = FREEZE_FROZEN;
    uint64_t waited_ms = (clock_now_us() - freeze->since_us) / 1000;
    if (status == 0 && freeze->phase != FREEZE_FROZEN && waited_ms > TIMEOUT_MS)
        status = fail(&cause, CORDON_ERROR_TIMEOUT, "its processes did not all stop within %d s", TIMEOUT_MS / 1000);
    if (status < 0)
        fail_requests(keeper, &cause);
    else if (freeze->phase == FREEZE_FROZEN)
        answer_requests(keeper);
    else
        timer_start(keeper->loop, &freeze->step,
                    waited_ms < LONGEST_POLL_MS ? SHORTEST_POLL_MS + waited_ms / 4 : LONGEST_POLL_MS);
}

static enum freeze_method choose_method(const struct keeper *keeper)
{
    if (keeper->provider->pause)
        return FREEZE_BY_PROVIDER;
    return keeper->group && resource_group_can_freeze(keeper->group) ? FREEZE_BY_GROUP : FREEZE_BY_GUEST;
}

void freeze_acquire(struct keeper *keeper, struct freeze_request *request)
{
    struct freeze *freeze = &keeper->freeze;
    request->is_answered = false;
    request->next = freeze->requests;
    freeze->requests = request;
    if (freeze->phase == FREEZE_THAWED) {
        freeze->step = (struct timer){ .due = on_step, .owner = keeper };
        freeze->since_us = clock_now_us();
        freeze->failure.code = 0;
        ask_guests(keeper, choose_method(keeper));
    }
    timer_start(keeper->loop, &freeze->step, 0);
}

void freeze_release(struct keeper *keeper, struct freeze_request *request)
{
    struct freeze_request **link = &keeper->freeze.requests;
    while (*link && *link != request)
        link = &(*link)->next;
    if (*link)
        *link = request->next;
    if (!keeper->freeze.requests)
        thaw(keeper);
}

void freeze_release_all(struct keeper *keeper)
{
    static const cordon_error ending = { .code = CORDON_ERROR_GONE, .message = "it is being destroyed" };
    fail_requests(keeper, &ending);
}

void freeze_note_answer(struct keeper *keeper, struct message *message)
{
    struct keeper *first = first_of(keeper);
    if (!keeper->freeze.is_awaited || message->id != first->freeze.request_id)
        return;
    keeper->freeze.is_awaited = false;
    if (message->type == GUEST_NOT_FROZEN)
        (void)message_get_error(&message->body, &first->freeze.failure);
    timer_start(first->loop, &first->freeze.step, 0);
}
