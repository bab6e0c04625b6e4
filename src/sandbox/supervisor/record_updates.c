#include "base/scope.h"
#include "os/clock.h"
#include "policy/profile.h"
#include "sandbox/supervisor/supervisor.h"
#include "store/hub.h"

enum { RETRY_MS = 100 };

static int advance(struct store *store, struct resident *resident, enum sandbox_state state, const char *actor,
                   const char *cause, cordon_error *error)
{
    return store_advance(store, resident->record.id, state, actor, cause, error);
}

void ledger_detail(struct resident *resident, const char *name, json_t *value)
{
    json_t *details = json_loads(resident->record.details ? resident->record.details : "{}", 0, NULL);
    json_object_set_new(details, name, value);
    AUTO_FREE char *text = json_finish(details, NULL);
    if (text)
        resident->record.details = record_hold(&resident->record, text);
}

int ledger_open(struct resident *resident, cordon_error *error)
{
    struct record *record = &resident->record;
    AUTO_STORE struct store *store = store_open(error);
    if (!store)
        return -error->code;
    record->created_at_ms = clock_wall_ms();
    record->expires_at_ms = record->created_at_ms + (int64_t)resident->deadline.ttl_ms;
    int status = store_begin(store, error);
    if (status == 0 && resident->capacity)
        status = store_check_room(store, resident->capacity, error);
    if (status == 0 && (status = store_add(store, record, error)) == 0)
        status = advance(store, resident, STATE_PROVISIONING, NULL, NULL, error);
    if ((status = store_end(store, status, error)) < 0)
        return status;
    record->state = STATE_PROVISIONING;
    resident->recorded = true;
    if (record->name)
        name_link(resident->state, record->name, record->id);
    return 0;
}

int ledger_ready(struct resident *resident, cordon_error *error)
{
    AUTO_STORE struct store *store = store_open(error);
    if (!store)
        return -error->code;
    int status = store_begin(store, error);
    if (status == 0 && (status = store_describe(store, &resident->record, error)) == 0)
        status = advance(store, resident, STATE_READY, NULL, NULL, error);
    if (status == 0 && resident->policy->profile && resident->policy->profile->registers)
        status = hub_queue_capability(store, resident->record.profile, resident->record.id, error);
    if ((status = store_end(store, status, error)) == 0)
        resident->record.state = STATE_READY;
    return status;
}

static void write_active(void *owner)
{
    struct resident *resident = owner;
    cordon_error cause = { 0 };
    struct store *store = store_open_hurried(&cause);
    if (store)
        advance(store, resident, STATE_ACTIVE, NULL, NULL, &cause);
    store_close(store);
    if (cause.code == CORDON_ERROR_TIMEOUT)
        timer_start(&resident->loop, &resident->record_retry, RETRY_MS);
    resident_trim();
}

void ledger_active(struct resident *resident)
{
    resident->record.state = STATE_ACTIVE;
    resident->record_retry = (struct timer){ .due = write_active, .owner = resident };
    timer_start(&resident->loop, &resident->record_retry, 0);
}

int ledger_extend(struct resident *resident, int64_t expires_at_ms, const char *actor, cordon_error *error)
{
    struct store *store = store_open(error);
    int status = store ? store_set_expiry(store, resident->record.id, expires_at_ms, actor, error) : -error->code;
    store_close(store);
    resident_trim();
    if (status == 0)
        resident->record.expires_at_ms = expires_at_ms;
    return status;
}

/* Begins a transaction. A step that the record already has is passed over, so this may be repeated. */
static int catch_up(struct store *store, struct resident *resident)
{
    int status = store_begin(store, NULL);
    if (status == 0 && resident->record.state == STATE_ACTIVE)
        status = advance(store, resident, STATE_ACTIVE, NULL, NULL, NULL);
    return status;
}

/* It does not wait for another writer, which could otherwise keep a sandbox alive. A failure is only recorded once
 * nothing is left, since a failed record has no name and no keeper. */
void ledger_ending(struct resident *resident)
{
    const struct fate *fate = &resident->fate;
    timer_stop(&resident->record_retry);
    AUTO_STORE struct store *store =
        resident->recorded && fate->state != STATE_FAILED ? store_open_hurried(NULL) : NULL;
    if (!store)
        return;
    int status = catch_up(store, resident);
    if (status == 0 && (status = advance(store, resident, fate->state, fate->actor, fate->cause, NULL)) == 0)
        status = advance(store, resident, STATE_DESTROYING, fate->actor, NULL, NULL);
    store_end(store, status, NULL);
}

static int write_end(struct resident *resident)
{
    AUTO_STORE struct store *store = store_open(NULL);
    if (!store)
        return -1;
    if (resident->warnings.count)
        ledger_detail(resident, "warnings", json_texts(&resident->warnings));
    int status = catch_up(store, resident);
    if (status == 0 && (status = store_describe(store, &resident->record, NULL)) == 0)
        status = store_seal(store, resident->record.id, &resident->fate, NULL);
    return store_end(store, status, NULL);
}

bool ledger_close(struct resident *resident)
{
    return !resident->recorded || write_end(resident) == 0 || !fate_leave(resident->folder, &resident->fate);
}
