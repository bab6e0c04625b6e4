#include "guest/freezing.h"

#include "base/scope.h"
#include "guest/file_workers.h"
#include "guest/limit_watchdog.h"
#include "os/process_freezer.h"
#include "protocol/freeze.h"

enum { MAX_TRUSTED = FILES_MAX_WORKERS + 512 };

static struct {
    struct slots *slots; /* NULL unless frozen */
    struct process_freezer *freezer;
    struct watch watch;
    uint32_t request_id;
} freezing;

static void answer(const cordon_error *failure)
{
    if (failure)
        channel_post_error(freezing.slots->channel, GUEST_NOT_FROZEN, freezing.request_id, failure);
    else
        channel_post(freezing.slots->channel, GUEST_FROZEN, freezing.request_id, NULL);
}

static void on_finished(void *owner, short revents)
{
    cordon_error cause;
    (void)owner;
    (void)revents;
    watch_stop(&freezing.watch);
    answer(process_freezer_result(freezing.freezer, &cause) < 0 ? &cause : NULL);
}

static void freeze(struct slots *slots, enum freeze_scope scope)
{
    pid_t trusted[MAX_TRUSTED];
    cordon_error cause;
    freezing.slots = slots;
    slots_hold(slots);
    limit_watchdog_hold(true);
    size_t count = scope >= FREEZE_FILE_WORKERS ? file_workers_list(trusted) : 0;
    if (scope == FREEZE_PROCESSES) {
        count += slots_list(slots, trusted + count, MAX_TRUSTED - count);
    } else if (count == 0) {
        answer(NULL);
        return;
    }
    if (!(freezing.freezer = process_freezer_start(trusted, count, scope != FREEZE_PROCESSES, &cause))) {
        answer(&cause);
        return;
    }
    freezing.watch = (struct watch){ .ready = on_finished };
    watch_set(slots->loop, &freezing.watch, process_freezer_fd(freezing.freezer), POLLIN);
}

static void thaw(void)
{
    if (!freezing.slots)
        return;
    watch_stop(&freezing.watch);
    process_freezer_stop(take_pointer(&freezing.freezer));
    limit_watchdog_hold(false);
    slots_release(take_pointer(&freezing.slots));
}

void freezing_handle(struct slots *slots, struct message *message)
{
    thaw();
    freezing.request_id = message->id;
    if (message->type == GUEST_FREEZE)
        freeze(slots, cursor_u8(&message->body));
}
