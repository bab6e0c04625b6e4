/* Every way in which a record is written. */
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "store/backup.h"
#include "store/database.h"
#include "store/lease.h"
#include "store/outbox.h"

#include <inttypes.h>

#define MS_PER_DAY INT64_C(86400000)

static int fail_unknown(const char *id, cordon_error *error)
{
    return fail(error, CORDON_ERROR_NOT_FOUND, "there is no sandbox '%s'", id);
}

int event_add(struct store *store, const char *id, const char *event, const char *actor, const char *detail,
              cordon_error *error)
{
    const char *sql = "INSERT INTO events (sandbox, time, event, state, actor, detail) "
                      "SELECT id, ?2, ?3, state, coalesce(?4, actor), ?5 FROM sandboxes WHERE id = ?1";
    int status = database_change(
        store, database_query(store, error, sql, "tittt", id, clock_wall_ms(), event, actor, detail), error);
    if (status > 0 && (status = outbox_add_event(store, id, error)) >= 0)
        backup_update(store, id);
    return status;
}

static int find_prunable(struct store *store, struct strings *ids, cordon_error *error)
{
    const char *sql = "SELECT id FROM sandboxes WHERE staged = 0 AND ended_at <= max(?1, coalesce((SELECT ended_at "
                      "FROM sandboxes WHERE staged = 0 AND ended_at IS NOT NULL ORDER BY ended_at DESC "
                      "LIMIT 1 OFFSET ?2), 0))";
    int64_t oldest_ms = clock_wall_ms() - STORE_KEEP_DAYS * MS_PER_DAY;
    AUTO_STATEMENT sqlite3_stmt *query =
        database_query(store, error, sql, "ii", oldest_ms, (int64_t)STORE_KEEP_RECORDS);
    int status;
    while ((status = database_step(store, query, error)) > 0)
        if (column_text(query, 0))
            strings_add(ids, column_text(query, 0));
    return status;
}

static int prune(struct store *store, cordon_error *error)
{
    static const char *const steps[] = { "DELETE FROM events WHERE sandbox = ?", "DELETE FROM sandboxes WHERE id = ?" };
    AUTO(strings_free) struct strings ids = { 0 };
    int status = find_prunable(store, &ids, error);
    for (size_t i = 0; status >= 0 && i < ids.count; i++) {
        outputs_remove(store->folder, ids.items[i]);
        for (size_t step = 0; status >= 0 && step < COUNT_OF(steps); step++)
            status = database_change(store, database_query(store, error, steps[step], "t", ids.items[i]), error);
        backup_update(store, ids.items[i]);
    }
    return status;
}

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
        backup_update(store, holder.id);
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
    int status = store_begin(store, error);
    if (status == 0 && (status = check_name_is_free(store, name, error)) == -CORDON_ERROR_CONFLICT &&
        take_name_from_implicit_stage(store, name, NULL) > 0)
        status = 0;
    return store_end(store, status, error);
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
    return status < 0 ? status : event_add(store, record->id, state_names[record->state], NULL, record->cause, error);
}

int store_add(struct store *store, const struct record *record, cordon_error *error)
{
    int status = store_begin(store, error);
    if (status == 0)
        status = insert(store, record, error);
    return store_end(store, status < 0 ? status : 0, error);
}

int store_check_room(struct store *store, uint64_t capacity, cordon_error *error)
{
    AUTO_STATEMENT sqlite3_stmt *query =
        database_query(store, error, "SELECT id FROM sandboxes WHERE ended_at IS NULL AND host = 'local'", "");
    uint64_t live = run_leases_count(store->folder);
    int status;
    while ((status = database_step(store, query, error)) > 0)
        live += column_text(query, 0) && folder_is_held(store->folder, column_text(query, 0));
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
    int status = record_load(store, id, &record, error);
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
        status = event_add(store, id, state_names[state], actor, cause, error);
    return status >= 0 && ended_at_ms ? prune(store, error) : status;
}

int store_advance(struct store *store, const char *id, enum sandbox_state state, const char *actor, const char *cause,
                  cordon_error *error)
{
    int status = store_begin(store, error);
    if (status == 0)
        status = advance(store, id, state, actor, cause, error);
    return store_end(store, status < 0 ? status : 0, error);
}

int store_seal(struct store *store, const char *id, const struct fate *fate, cordon_error *error)
{
    int status = store_begin(store, error);
    if (status == 0)
        status = store_advance(store, id, fate->state, fate->actor, fate->cause, error);
    for (enum sandbox_state state = STATE_DESTROYING; fate->state != STATE_FAILED && state <= STATE_DESTROYED; state++)
        if (status == 0)
            status = store_advance(store, id, state, fate->actor, NULL, error);
    return store_end(store, status, error);
}

struct note {
    const char *event, *actor, *detail;
};

/* Takes a statement that changes the record `id`. */
static int update(struct store *store, const char *id, sqlite3_stmt *statement, struct note note, cordon_error *error)
{
    AUTO_STATEMENT sqlite3_stmt *owned = statement;
    if (!owned)
        return database_step(store, NULL, error);
    int status = store_begin(store, error);
    if (status == 0 && (status = database_change(store, take_pointer(&owned), error)) == 0)
        status = fail_unknown(id, error);
    if (status > 0 && note.event)
        status = event_add(store, id, note.event, note.actor, note.detail, error);
    else if (status > 0)
        backup_update(store, id);
    return store_end(store, status < 0 ? status : 0, error);
}

int store_describe(struct store *store, const struct record *record, cordon_error *error)
{
    const char *sql = "UPDATE sandboxes SET tier = ?2, provider = ?3, workspace = ?4, details = ?5, expires_at = ?6 "
                      "WHERE id = ?1";
    return update(store, record->id,
                  database_query(store, error, sql, "tttttn", record->id, record->tier, record->provider,
                                 record->workspace, record->details, record->expires_at_ms),
                  (struct note){ 0 }, error);
}

int store_set_expiry(struct store *store, const char *id, int64_t expires_at_ms, const char *actor, cordon_error *error)
{
    const char *sql = "UPDATE sandboxes SET expires_at = ?2 WHERE id = ?1";
    char time[TIMESTAMP_SIZE];
    char detail[sizeof("until ") + TIMESTAMP_SIZE];
    clock_format(expires_at_ms, time);
    text_print(detail, sizeof(detail), "until %s", time);
    return update(store, id, database_query(store, error, sql, "ti", id, expires_at_ms),
                  (struct note){ "extended", actor, detail }, error);
}

int store_set_staged(struct store *store, const char *id, bool staged, const char *event, const char *actor,
                     cordon_error *error)
{
    const char *sql = "UPDATE sandboxes SET staged = ?2 WHERE id = ?1";
    return update(store, id, database_query(store, error, sql, "ti", id, (int64_t)staged),
                  (struct note){ event, actor, NULL }, error);
}
