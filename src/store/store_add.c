#include "store/store_add.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "store/database.h"
#include "store/event_log.h"
#include "store/lease.h"
#include "store/outbox.h"
#include "store/record_backup.h"
#include "store/record_table.h"
#include "store/sandbox_folder.h"
#include "store/store_query.h"
#include "store/transaction.h"

#include <inttypes.h>

/* A stage that nobody asked for must not stop a script that uses the same name each time. Its id still serves. */
static int take_name_from_implicit_stage(struct store *store, const char *name, cordon_error *error)
{
    const char *sql = "UPDATE sandboxes SET name = NULL WHERE id = ? AND ended_at IS NOT NULL AND staged "
                      "AND json_extract(details, '$.remote.implicit_stage')";
    AUTO(record_free) struct record holder = { 0 };
    if (store_find(store, name, &holder, NULL) < 0 || !text_equal(holder.name, name))
        return 0;
    int status = database_change(store, database_query(store, error, sql, "t", holder.id), error);
    if (status > 0)
        record_backup_update(store, holder.id);
    return status;
}

static int check_name_is_free(struct store *store, const char *name, cordon_error *error)
{
    AUTO(record_free) struct record holder = { 0 };
    int status = store_find(store, name, &holder, error);
    if (status == -CORDON_ERROR_NOT_FOUND || status == -CORDON_ERROR_INVALID)
        return 0; /* the latter is the prefix of several ids */
    if (status < 0 || !text_equal(holder.name, name))
        return status;
    if (!holder.ended_at_ms)
        return fail(error, CORDON_ERROR_CONFLICT, "the name '%s' is taken by sandbox %s", name, holder.id);
    if (holder.staged)
        return fail(error, CORDON_ERROR_CONFLICT, "the name '%s' is taken by stage %s: commit or discard it first",
                    name, holder.id);
    return 0;
}

int store_check_name(struct store *store, const char *name, cordon_error *error)
{
    int status = transaction_begin(store, error);
    if (status == 0 && (status = check_name_is_free(store, name, error)) == -CORDON_ERROR_CONFLICT &&
        take_name_from_implicit_stage(store, name, NULL) > 0)
        status = 0;
    return transaction_end(store, status, error);
}

static int insert(struct store *store, const struct record *record, cordon_error *error)
{
    const char *sql = "INSERT INTO sandboxes (" RECORD_COLUMNS ") VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)";
    bool ended = record->state == STATE_DESTROYED;
    int64_t now_ms = clock_wall_ms();
    int status = record->name && (!ended || record->staged) ? store_check_name(store, record->name, error) : 0;
    if (status < 0 || (status = outbox_check_room(store, error)) < 0)
        return status;
    sqlite3_stmt *statement =
        database_query(store, error, sql, "ttttttttttttttinni", record->id, state_names[record->state], record->name,
                       record->profile, record->host ? record->host : "local", record->actor, record->tier,
                       record->provider, record->workspace, record->owner, record->metadata, record->details,
                       ended && !record->end_reason ? state_names[STATE_DESTROYED] : record->end_reason, record->cause,
                       record->created_at_ms ? record->created_at_ms : now_ms, record->expires_at_ms,
                       ended && !record->ended_at_ms ? now_ms : record->ended_at_ms, (int64_t)record->staged);
    status = database_change(store, statement, error);
    return status < 0 ? status
                      : event_log_add(store, record->id, state_names[record->state], NULL, record->cause, error);
}

int store_add(struct store *store, const struct record *record, cordon_error *error)
{
    int status = transaction_begin(store, error);
    if (status == 0)
        status = insert(store, record, error);
    return transaction_end(store, status < 0 ? status : 0, error);
}

int store_check_room(struct store *store, uint64_t capacity, cordon_error *error)
{
    const char *sql = "SELECT id FROM sandboxes WHERE ended_at IS NULL AND host = 'local' AND NOT " RECORD_IS_RUN;
    AUTO_STATEMENT sqlite3_stmt *query = database_query(store, error, sql, "");
    uint64_t live = lease_count_runs(store->folder);
    int status;
    while ((status = database_step(store, query, error)) > 0)
        live += database_column_text(query, 0) && sandbox_folder_is_held(store->folder, database_column_text(query, 0));
    if (status < 0 || live < capacity)
        return status;
    error_set(error, CORDON_ERROR_LIMIT, "it is full, with %" PRIu64 " of %" PRIu64 " sandboxes", live, capacity);
    if (error)
        error->system_errno = EUSERS;
    return -CORDON_ERROR_LIMIT;
}

bool error_is_no_room(const cordon_error *error)
{
    return error->code == CORDON_ERROR_LIMIT && error->system_errno == EUSERS;
}
