#include "store/store_query.h"

#include "base/scope.h"
#include "base/text.h"
#include "store/database.h"
#include "store/reclaim.h"
#include "store/record_table.h"
#include "store/sandbox_folder.h"

#include <string.h>

static int find_by_name(struct store *store, const char *name, struct record *record, cordon_error *error)
{
    const char *sql = "SELECT " RECORD_COLUMNS " FROM sandboxes WHERE name = ? "
                      "ORDER BY ended_at IS NULL DESC, staged DESC, rowid DESC LIMIT 1";
    AUTO_STATEMENT sqlite3_stmt *query = database_query(store, error, sql, "t", name);
    int found = database_step(store, query, error);
    int status = found > 0 ? record_table_read(query, record, error) : 0;
    return status < 0 ? status : found;
}

static int find_by_prefix(struct store *store, const char *prefix, struct record *record, cordon_error *error)
{
    const char *sql = "SELECT " RECORD_COLUMNS " FROM sandboxes WHERE id >= ?1 AND id < ?1 || 'g' LIMIT 2";
    if (!prefix[0] || prefix[strspn(prefix, "0123456789abcdef")])
        return 0;
    AUTO_STATEMENT sqlite3_stmt *query = database_query(store, error, sql, "t", prefix);
    int status = database_step(store, query, error);
    if (status <= 0 || (status = record_table_read(query, record, error)) < 0)
        return status;
    status = database_step(store, query, error);
    if (status > 0)
        return fail(error, CORDON_ERROR_INVALID, "'%s' is ambiguous: both %s and %s start with it", prefix, record->id,
                    database_column_text(query, 0));
    return status < 0 ? status : 1;
}

int store_find(struct store *store, const char *id_or_name, struct record *record, cordon_error *error)
{
    int found = sandbox_id_valid(id_or_name) ? record_table_load(store, id_or_name, record, error)
                                             : find_by_name(store, id_or_name, record, error);
    if (found == 0)
        found = find_by_prefix(store, id_or_name, record, error);
    if (found == 0)
        return fail(error, CORDON_ERROR_NOT_FOUND, "there is no sandbox '%.80s'", id_or_name);
    return found < 0 ? found : reclaim_record(store, record, error);
}

static bool state_is_selected(const struct record_filter *filter, const struct record *record)
{
    if (filter->states)
        return filter->states & 1U << record->state;
    return filter->all || record->staged || record->state != STATE_DESTROYED;
}

static bool has_metadata(const json_t *report, json_t *wanted)
{
    const char *key;
    json_t *value;
    json_object_foreach (wanted, key, value)
        if (!json_equal(value, json_object_get(json_object_get(report, "metadata"), key)))
            return false;
    return true;
}

/* Where the page after `id` starts. */
static int find_position(struct store *store, const char *id, int64_t *position, cordon_error *error)
{
    AUTO_STATEMENT sqlite3_stmt *query =
        database_query(store, error, "SELECT rowid FROM sandboxes WHERE id = ?", "t", id);
    int found = database_step(store, query, error);
    if (found == 0)
        return fail(error, CORDON_ERROR_NOT_FOUND, "there is no sandbox '%.80s' to list from", id);
    *position = found > 0 ? sqlite3_column_int64(query, 0) : 0;
    return found;
}

/* The next record of a query whose last column is the rowid, and whose first parameter the rowid to start after. An
 * open query sees the past and cannot write, so it is started again around a record that must be settled. */
static int next_record(struct store *store, sqlite3_stmt *query, struct record *record, cordon_error *error)
{
    int status = database_step(store, query, error);
    if (status <= 0 || (status = record_table_read(query, record, error)) < 0)
        return status;
    if (record->ended_at_ms || sandbox_folder_is_held(store->folder, record->id))
        return 1;
    int64_t position = sqlite3_column_int64(query, sqlite3_column_count(query) - 1);
    sqlite3_reset(query);
    sqlite3_bind_int64(query, 1, position);
    status = reclaim_record(store, record, error);
    return status < 0 ? status : 1;
}

static int collect_records(struct store *store, const struct record_filter *filter, json_t *reports,
                           cordon_error *error)
{
    const char *sql = "SELECT " RECORD_COLUMNS ", rowid FROM sandboxes WHERE rowid > ?1 AND (?2 IS NULL OR owner = ?2) "
                      "AND (?3 OR staged OR state != 'destroyed') AND NOT (?4 AND " RECORD_IS_RUN ") ORDER BY rowid";
    AUTO_JSON json_t *wanted = json_loads(filter->metadata ? filter->metadata : "{}", 0, NULL);
    AUTO(record_free) struct record record = { 0 };
    int64_t position = 0;
    if (!json_is_object(wanted))
        return fail(error, CORDON_ERROR_INVALID, "the metadata to look for is not a JSON object");
    int status = filter->after ? find_position(store, filter->after, &position, error) : 0;
    if (status < 0)
        return status;
    int64_t with_destroyed = filter->all || filter->states & 1U << STATE_DESTROYED;
    AUTO_STATEMENT sqlite3_stmt *query = database_query(store, error, sql, "itii", position, filter->owner,
                                                        with_destroyed, (int64_t)filter->without_runs);
    while ((!filter->limit || json_array_size(reports) < filter->limit) &&
           (status = next_record(store, query, &record, error)) > 0) {
        if (!state_is_selected(filter, &record))
            continue;
        AUTO_JSON json_t *report = record_json(&record);
        if (!report || (has_metadata(report, wanted) && json_array_append(reports, report) < 0))
            return fail_memory(error);
    }
    return status;
}

json_t *store_list(struct store *store, const struct record_filter *filter, cordon_error *error)
{
    AUTO_JSON json_t *reports = json_array();
    reclaim_all(store);
    return collect_records(store, filter, reports, error) < 0 ? NULL : take_pointer(&reports);
}

static json_t *event_json(sqlite3_stmt *row)
{
    static const char *const texts[] = { "sandbox_id", "name", "event", "state", "actor", "detail" };
    AUTO_JSON json_t *event = json_report();
    int status = json_object_set_new(event, "sequence", json_integer(sqlite3_column_int64(row, 0)));
    status |= json_object_set_new(event, "time", json_timestamp(sqlite3_column_int64(row, 1)));
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        status |= json_object_set_new(event, texts[i], json_text(database_column_text(row, (int)i + 2)));
    return status == 0 ? take_pointer(&event) : NULL;
}

#define EVENTS_WHERE(condition)                                                                                        \
    "SELECT sequence, time, id, name, event, events.state, events.actor, detail FROM events "                          \
    "JOIN sandboxes ON id = sandbox WHERE " condition " AND sequence > ?2 AND (?3 IS NULL OR owner = ?3) "             \
    "AND NOT (?5 AND " RECORD_IS_RUN ") ORDER BY sequence LIMIT coalesce(?4, -1)"

json_t *store_events(struct store *store, const struct event_filter *filter, cordon_error *error)
{
    const char *sql = filter->id ? EVENTS_WHERE("sandbox = ?1") : EVENTS_WHERE("?1 IS NULL");
    int64_t after = filter->after > INT64_MAX ? INT64_MAX : (int64_t)filter->after;
    AUTO_JSON json_t *events = json_array();
    reclaim_all(store);
    AUTO_STATEMENT sqlite3_stmt *query = database_query(store, error, sql, "titni", filter->id, after, filter->owner,
                                                        (int64_t)filter->limit, (int64_t)filter->without_runs);
    int status;
    while ((status = database_step(store, query, error)) > 0)
        if (json_array_append_new(events, event_json(query)) < 0) {
            error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
            return NULL;
        }
    return status < 0 ? NULL : take_pointer(&events);
}
