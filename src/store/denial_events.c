#include "store/denial_events.h"

#include "store/event_log.h"
#include "store/store.h"

enum { BATCH_MS = 50 };

static int write_pending(struct denial_events *events, struct store *store, cordon_error *error)
{
    int status = transaction_begin(store, error);
    for (size_t i = events->written; status >= 0 && i < events->details.count; i++)
        status =
            event_log_add(store, events->id, DENIAL_EVENT, RECORD_ACTOR_AUTOMATION, events->details.items[i], error);
    return transaction_end(store, status < 0 ? status : 0, error);
}

void denial_events_flush(struct denial_events *events)
{
    cordon_error cause = { 0 };
    timer_stop(&events->timer);
    if (events->written == events->details.count)
        return;
    AUTO_STORE struct store *store = store_open_nowait(&cause);
    if (store && write_pending(events, store, &cause) == 0)
        events->written = events->details.count;
    else if (cause.code == CORDON_ERROR_TIMEOUT)
        timer_start(events->loop, &events->timer, BATCH_MS);
}

static void on_due(void *owner)
{
    denial_events_flush(owner);
}

void denial_events_add(struct denial_events *events, const char *detail)
{
    if (events->details.count > DENIAL_EVENTS_MAX || strings_contain(&events->details, detail))
        return;
    strings_add(&events->details, events->details.count < DENIAL_EVENTS_MAX
                                      ? detail
                                      : "further denials are only in the commands' results");
    events->timer.due = on_due;
    events->timer.owner = events;
    if (!events->timer.link)
        timer_start(events->loop, &events->timer, BATCH_MS);
}

void denial_events_close(struct denial_events *events)
{
    AUTO_STORE struct store *store = events->written < events->details.count ? store_open(NULL) : NULL;
    if (store)
        write_pending(events, store, NULL);
    timer_stop(&events->timer);
    strings_free(&events->details);
    events->written = 0;
}
