#include "store/record_table.h"

#include "base/scope.h"
#include "base/text.h"
#include "store/database.h"

int record_table_read(sqlite3_stmt *row, struct record *record, cordon_error *error)
{
    const char **texts[] = {
        &record->name,     &record->profile,  &record->host,       &record->actor,
        &record->tier,     &record->provider, &record->workspace,  &record->owner,
        &record->metadata, &record->details,  &record->end_reason, &record->cause,
    };
    int column = 0;
    record_free(record);
    const char *id = database_column_text(row, column++);
    const char *state = database_column_text(row, column++);
    while (record->state < STATE_COUNT && !text_equal(state, state_names[record->state]))
        record->state++;
    if (!id || !sandbox_id_valid(id) || record->state == STATE_COUNT)
        return fail(error, CORDON_ERROR_SYSTEM, "a record in the state folder is damaged");
    text_print(record->id, sizeof(record->id), "%s", id);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = record_keep_text(record, database_column_text(row, column++));
    record->created_at_ms = sqlite3_column_int64(row, column++);
    record->expires_at_ms = sqlite3_column_int64(row, column++);
    record->ended_at_ms = sqlite3_column_int64(row, column++);
    record->staged = sqlite3_column_int(row, column);
    return record->held.failed ? fail_memory(error) : 0;
}

int record_table_load(struct store *store, const char *id, struct record *record, cordon_error *error)
{
    AUTO_STATEMENT sqlite3_stmt *query =
        database_query(store, error, "SELECT " RECORD_COLUMNS " FROM sandboxes WHERE id = ?", "t", id);
    int found = database_step(store, query, error);
    int status = found > 0 ? record_table_read(query, record, error) : 0;
    return status < 0 ? status : found;
}

int record_table_has(struct store *store, const char *id, cordon_error *error)
{
    AUTO_STATEMENT sqlite3_stmt *query = database_query(store, error, "SELECT 1 FROM sandboxes WHERE id = ?", "t", id);
    return database_step(store, query, error);
}

int record_table_list_open(struct store *store, struct strings *ids, cordon_error *error)
{
    return database_collect(store, database_query(store, error, "SELECT id FROM sandboxes WHERE ended_at IS NULL", ""),
                            ids, error);
}

int record_table_list_remote(struct store *store, struct record **records, size_t *count, cordon_error *error)
{
    const char *sql =
        "SELECT " RECORD_COLUMNS " FROM sandboxes WHERE ended_at IS NULL AND host != 'local' ORDER BY host";
    AUTO_STATEMENT sqlite3_stmt *query = database_query(store, error, sql, "");
    int status;
    while ((status = database_step(store, query, error)) > 0) {
        struct record *record = array_append(records, count, sizeof(*record));
        if ((status = record ? record_table_read(query, record, error) : fail_memory(error)) < 0)
            break;
    }
    return status;
}
