#include "sandbox/supervisor/record_updates.h"

#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "os/clock.h"
#include "os/heap.h"
#include "policy/profile.h"
#include "store/event_log.h"
#include "store/hub.h"

enum { RETRY_MS = 100 };

static int advance(struct store *store, struct supervisor *supervisor, enum sandbox_state state, const char *actor,
                   const char *cause, cordon_error *error)
{
    return store_advance(store, supervisor->record.id, state, actor, cause, error);
}

void record_update_detail(struct supervisor *supervisor, const char *name, json_t *value)
{
    json_t *details = json_loads(supervisor->record.details ? supervisor->record.details : "{}", 0, NULL);
    json_object_set_new(details, name, value);
    AUTO_FREE char *text = json_finish(details, NULL);
    if (text)
        supervisor->record.details = record_keep_text(&supervisor->record, text);
}

int record_update_created(struct supervisor *supervisor, cordon_error *error)
{
    struct record *record = &supervisor->record;
    AUTO_STORE struct store *store = store_open(error);
    if (!store)
        return -error->code;
    record->created_at_ms = clock_wall_ms();
    record->expires_at_ms = record->created_at_ms + (int64_t)supervisor->deadline.ttl_ms;
    int status = transaction_begin(store, error);
    if (status == 0 && supervisor->capacity)
        status = store_check_room(store, supervisor->capacity, error);
    if (status == 0 && (status = store_add(store, record, error)) == 0)
        status = advance(store, supervisor, STATE_PROVISIONING, NULL, NULL, error);
    if ((status = transaction_end(store, status, error)) < 0)
        return status;
    record->state = STATE_PROVISIONING;
    supervisor->recorded = true;
    if (record->name)
        sandbox_folder_link_name(supervisor->state, record->name, record->id);
    return 0;
}

int record_update_ready(struct supervisor *supervisor, cordon_error *error)
{
    AUTO_STORE struct store *store = store_open(error);
    if (!store)
        return -error->code;
    int status = transaction_begin(store, error);
    if (status == 0 && (status = store_set_details(store, &supervisor->record, error)) == 0)
        status = advance(store, supervisor, STATE_READY, NULL, NULL, error);
    if (status == 0 && supervisor->policy->profile && supervisor->policy->profile->registers)
        status = hub_queue_capability(store, supervisor->record.profile, supervisor->record.id, error);
    if ((status = transaction_end(store, status, error)) == 0)
        supervisor->record.state = STATE_READY;
    return status;
}

static void write_active(void *owner)
{
    struct supervisor *supervisor = owner;
    cordon_error cause = { 0 };
    struct store *store = store_open_nowait(&cause);
    if (store)
        advance(store, supervisor, STATE_ACTIVE, NULL, NULL, &cause);
    store_close(store);
    if (cause.code == CORDON_ERROR_TIMEOUT)
        timer_start(&supervisor->loop, &supervisor->record_retry, RETRY_MS);
    heap_trim();
}

void record_update_active(struct supervisor *supervisor)
{
    supervisor->record.state = STATE_ACTIVE;
    supervisor->record_retry = (struct timer){ .due = write_active, .owner = supervisor };
    timer_start(&supervisor->loop, &supervisor->record_retry, 0);
}

int record_update_expiry(struct supervisor *supervisor, int64_t expires_at_ms, const char *actor, cordon_error *error)
{
    struct store *store = store_open(error);
    int status = store ? store_set_expiry(store, supervisor->record.id, expires_at_ms, actor, error) : -error->code;
    store_close(store);
    heap_trim();
    if (status == 0)
        supervisor->record.expires_at_ms = expires_at_ms;
    return status;
}

/* Begins a transaction. A step that the record already has is passed over, so this may be repeated. */
static int catch_up(struct store *store, struct supervisor *supervisor)
{
    int status = transaction_begin(store, NULL);
    if (status == 0 && supervisor->record.state == STATE_ACTIVE)
        status = advance(store, supervisor, STATE_ACTIVE, NULL, NULL, NULL);
    return status;
}

/* The record's details with `members`, which it takes. A long life of pauses must not add to the record's texts. */
static char *details_with(const struct supervisor *supervisor, json_t *members, cordon_error *error)
{
    json_t *details = json_loads(supervisor->record.details ? supervisor->record.details : "{}", 0, NULL);
    if (json_object_update_new(details, members) == 0)
        return json_finish(details, error);
    json_decref(details);
    (void)fail_memory(error);
    return NULL;
}

static json_t *pause_details(const struct supervisor *supervisor, uint64_t left_ms)
{
    if (!left_ms)
        return json_object();
    return json_pack("{sI sb}", "ttl_left_ms", (json_int_t)left_ms, "auto_paused", supervisor->pause.is_automatic);
}

int record_update_pause(struct supervisor *supervisor, const struct state_change *change,
                        const struct deadline_change *deadline, cordon_error *error)
{
    struct record record = supervisor->record;
    AUTO_FREE char *details = details_with(supervisor, pause_details(supervisor, deadline->left_ms), error);
    struct store *store = details ? store_open(error) : NULL;
    if (!store)
        return -error->code;
    record.details = details;
    record.expires_at_ms = deadline->expires_at_ms;
    int status = transaction_begin(store, error);
    if (status == 0 && record.state == STATE_ACTIVE)
        status = advance(store, supervisor, STATE_ACTIVE, NULL, NULL, error);
    if (status == 0 && (status = store_set_details(store, &record, error)) == 0)
        status = store_set_paused(store, record.id, change, error);
    status = transaction_end(store, status, error);
    store_close(store);
    heap_trim();
    return status;
}

int record_update_time_left(struct supervisor *supervisor, uint64_t left_ms, const char *actor, cordon_error *error)
{
    char left[QUANTITY_TEXT_SIZE];
    char detail[QUANTITY_TEXT_SIZE + sizeof("to  from its resumption")];
    struct record record = supervisor->record;
    AUTO_FREE char *details = details_with(supervisor, pause_details(supervisor, left_ms), error);
    AUTO_STORE struct store *store = details ? store_open(error) : NULL;
    if (!store)
        return -error->code;
    record.details = details;
    text_print(detail, sizeof(detail), "to %s from its resumption", format_duration(left_ms, left));
    int status = transaction_begin(store, error);
    if (status == 0 && (status = store_set_details(store, &record, error)) == 0)
        status = event_log_add(store, record.id, EVENT_EXTENDED, actor, detail, error);
    return transaction_end(store, status < 0 ? status : 0, error);
}

/* It does not wait for another writer, which could otherwise keep a sandbox alive. A failure is only recorded once
 * nothing is left, since a failed record has no name and no keeper. */
void record_update_ending(struct supervisor *supervisor)
{
    const struct termination *termination = &supervisor->termination;
    timer_stop(&supervisor->record_retry);
    AUTO_STORE struct store *store =
        supervisor->recorded && termination->state != STATE_FAILED ? store_open_nowait(NULL) : NULL;
    if (!store)
        return;
    int status = catch_up(store, supervisor);
    if (status == 0 &&
        (status = advance(store, supervisor, termination->state, termination->actor, termination->cause, NULL)) == 0)
        status = advance(store, supervisor, STATE_DESTROYING, termination->actor, NULL, NULL);
    transaction_end(store, status, NULL);
}

static int write_end(struct supervisor *supervisor)
{
    AUTO_STORE struct store *store = store_open(NULL);
    if (!store)
        return -1;
    if (supervisor->warnings.count)
        record_update_detail(supervisor, "warnings", json_texts(&supervisor->warnings));
    int status = catch_up(store, supervisor);
    if (status == 0 && (status = store_set_details(store, &supervisor->record, NULL)) == 0)
        status = store_terminate(store, supervisor->record.id, &supervisor->termination, NULL);
    return transaction_end(store, status, NULL);
}

bool record_update_ended(struct supervisor *supervisor)
{
    return !supervisor->recorded || write_end(supervisor) == 0 ||
           !reclaim_leave_note(supervisor->folder, &supervisor->termination);
}
