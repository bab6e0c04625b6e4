#include "store/store_update.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "store/database.h"
#include "store/event_log.h"
#include "store/outbox.h"
#include "store/record_backup.h"
#include "store/record_table.h"
#include "store/sandbox_folder.h"
#include "store/transaction.h"

#define MS_PER_DAY INT64_C(86400000)

static int fail_unknown(const char *id, cordon_error *error)
{
    return fail(error, CORDON_ERROR_NOT_FOUND, "there is no sandbox '%s'", id);
}

static int find_prunable(struct store *store, struct strings *ids, cordon_error *error)
{
    const char *sql = "SELECT id FROM sandboxes WHERE staged = 0 AND ended_at <= max(?1, coalesce((SELECT ended_at "
                      "FROM sandboxes WHERE staged = 0 AND ended_at IS NOT NULL ORDER BY ended_at DESC "
                      "LIMIT 1 OFFSET ?2), 0)) UNION ALL SELECT id FROM (SELECT id FROM sandboxes WHERE staged = 0 "
                      "AND ended_at IS NOT NULL AND expires_at IS NULL AND " RECORD_IS_RUN
                      " ORDER BY ended_at DESC LIMIT -1 OFFSET ?3)";
    int64_t oldest_ms = clock_wall_ms() - STORE_KEEP_DAYS * MS_PER_DAY;
    sqlite3_stmt *query =
        database_query(store, error, sql, "iii", oldest_ms, (int64_t)STORE_KEEP_RECORDS, (int64_t)STORE_KEEP_RUNS);
    return database_collect(store, query, ids, error);
}

static int prune(struct store *store, cordon_error *error)
{
    static const char *const steps[] = { "DELETE FROM events WHERE sandbox = ?", "DELETE FROM sandboxes WHERE id = ?" };
    AUTO(strings_free) struct strings ids = { 0 };
    int status = find_prunable(store, &ids, error);
    for (size_t i = 0; status >= 0 && i < ids.count; i++) {
        sandbox_folder_remove_outputs(store->folder, ids.items[i]);
        for (size_t step = 0; status >= 0 && step < COUNT_OF(steps); step++)
            status = database_change(store, database_query(store, error, steps[step], "t", ids.items[i]), error);
        record_backup_update(store, ids.items[i]);
    }
    return status;
}

static const char *end_reason_of(enum sandbox_state state)
{
    if (state < STATE_EXPIRED)
        return NULL;
    return state_names[state == STATE_DESTROYING ? STATE_DESTROYED : state];
}

static int advance(struct store *store, const char *id, enum sandbox_state state, const char *actor, const char *cause,
                   cordon_error *error)
{
    const char *sql = "UPDATE sandboxes SET state = ?2, end_reason = coalesce(end_reason, ?3), "
                      "cause = coalesce(cause, ?4), ended_at = coalesce(ended_at, ?5) WHERE id = ?1";
    AUTO(record_free) struct record record = { 0 };
    int status = record_table_load(store, id, &record, error);
    if (status <= 0)
        return status < 0 ? status : fail_unknown(id, error);
    if (record.state >= state)
        return 0;
    int64_t ended_at_ms = state == STATE_FAILED || state == STATE_DESTROYED ? clock_wall_ms() : 0;
    status = database_change(
        store,
        database_query(store, error, sql, "ttttn", id, state_names[state], end_reason_of(state), cause, ended_at_ms),
        error);
    if (status >= 0)
        status = event_log_add(store, id, state_names[state], actor, cause, error);
    return status >= 0 && ended_at_ms ? prune(store, error) : status;
}

int store_advance(struct store *store, const char *id, enum sandbox_state state, const char *actor, const char *cause,
                  cordon_error *error)
{
    int status = transaction_begin(store, error);
    if (status == 0)
        status = advance(store, id, state, actor, cause, error);
    return transaction_end(store, status < 0 ? status : 0, error);
}

int store_terminate(struct store *store, const char *id, const struct termination *termination, cordon_error *error)
{
    int status = transaction_begin(store, error);
    if (status == 0)
        status = store_advance(store, id, termination->state, termination->actor, termination->cause, error);
    for (enum sandbox_state state = STATE_DESTROYING; termination->state != STATE_FAILED && state <= STATE_DESTROYED;
         state++)
        if (status == 0)
            status = store_advance(store, id, state, termination->actor, NULL, error);
    return transaction_end(store, status, error);
}

int store_activate_run(struct store *store, const char *id, cordon_error *error)
{
    const char *activate = "UPDATE sandboxes SET state = 'active', end_reason = NULL, ended_at = NULL WHERE id = ?";
    const char *forget = "DELETE FROM events WHERE sandbox = ?";
    int status = database_change(store, database_query(store, error, activate, "t", id), error);
    if (status >= 0)
        status = database_change(store, database_query(store, error, forget, "t", id), error);
    if (status >= 0)
        status = event_log_add(store, id, state_names[STATE_ACTIVE], NULL, NULL, error);
    return status < 0 ? status : 0;
}

struct new_event {
    const char *name, *actor, *detail;
};

/* Takes a statement that changes the record `id`. */
static int update(struct store *store, const char *id, sqlite3_stmt *statement, struct new_event event,
                  cordon_error *error)
{
    AUTO_STATEMENT sqlite3_stmt *owned = statement;
    if (!owned)
        return database_step(store, NULL, error);
    int status = transaction_begin(store, error);
    if (status == 0 && (status = database_change(store, take_pointer(&owned), error)) == 0)
        status = fail_unknown(id, error);
    if (status > 0 && event.name)
        status = event_log_add(store, id, event.name, event.actor, event.detail, error);
    else if (status > 0)
        record_backup_update(store, id);
    return transaction_end(store, status < 0 ? status : 0, error);
}

int store_set_details(struct store *store, const struct record *record, cordon_error *error)
{
    const char *sql = "UPDATE sandboxes SET tier = ?2, provider = ?3, workspace = ?4, details = ?5, expires_at = ?6 "
                      "WHERE id = ?1";
    return update(store, record->id,
                  database_query(store, error, sql, "tttttn", record->id, record->tier, record->provider,
                                 record->workspace, record->details, record->expires_at_ms),
                  (struct new_event){ 0 }, error);
}

int store_set_expiry(struct store *store, const char *id, int64_t expires_at_ms, const char *actor, cordon_error *error)
{
    const char *sql = "UPDATE sandboxes SET expires_at = ?2 WHERE id = ?1";
    char time[TIMESTAMP_SIZE];
    char detail[sizeof("until ") + TIMESTAMP_SIZE];
    timestamp_format(expires_at_ms, time);
    text_print(detail, sizeof(detail), "until %s", time);
    return update(store, id, database_query(store, error, sql, "ti", id, expires_at_ms),
                  (struct new_event){ EVENT_EXTENDED, actor, detail }, error);
}

int store_set_paused(struct store *store, const char *id, const struct state_change *change, cordon_error *error)
{
    const char *sql = "UPDATE sandboxes SET state = ?2 WHERE id = ?1 AND end_reason IS NULL";
    const char *event = change->state == STATE_PAUSED ? state_names[STATE_PAUSED] : EVENT_RESUMED;
    int status = update(store, id, database_query(store, error, sql, "tt", id, state_names[change->state]),
                        (struct new_event){ event, change->actor, change->detail }, error);
    return status == -CORDON_ERROR_NOT_FOUND ? 0 : status;
}

int store_set_staged(struct store *store, const char *id, bool staged, const char *event, const char *actor,
                     cordon_error *error)
{
    const char *sql = "UPDATE sandboxes SET staged = ?2 WHERE id = ?1";
    return update(store, id, database_query(store, error, sql, "ti", id, (int64_t)staged),
                  (struct new_event){ event, actor, NULL }, error);
}

int store_backdate(struct store *store, const char *id, int64_t time_ms, cordon_error *error)
{
    const char *event = "UPDATE events SET time = ?2 WHERE sequence = "
                        "(SELECT max(sequence) FROM events WHERE sandbox = ?1)";
    const char *record = "UPDATE sandboxes SET ended_at = ?2 WHERE id = ?1 AND ended_at IS NOT NULL";
    int status = database_change(store, database_query(store, error, event, "ti", id, time_ms), error);
    if (status >= 0 && (status = outbox_follow_time(store, time_ms, error)) >= 0)
        status = database_change(store, database_query(store, error, record, "ti", id, time_ms), error);
    return status < 0 ? status : 0;
}
