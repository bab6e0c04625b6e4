#include "store/schema.h"

#include "base/text.h"
#include "store/database.h"
#include "store/record_restore.h"
#include "store/transaction.h"

enum { STORE_SCHEMA_VERSION = 2 };

/* Entry N takes the schema from version N to N + 1. One that has been released is never changed. */
static const char *const migrations[STORE_SCHEMA_VERSION] = {
    "CREATE TABLE sandboxes (id TEXT PRIMARY KEY, state TEXT NOT NULL, name TEXT, profile TEXT, host TEXT NOT NULL,"
    " actor TEXT NOT NULL, tier TEXT, provider TEXT, workspace TEXT, owner TEXT, metadata TEXT, details TEXT,"
    " end_reason TEXT, cause TEXT, created_at INTEGER NOT NULL, expires_at INTEGER, ended_at INTEGER,"
    " staged INTEGER NOT NULL);"
    "CREATE INDEX sandboxes_by_name ON sandboxes (name) WHERE name IS NOT NULL;"
    "CREATE INDEX sandboxes_by_end ON sandboxes (ended_at, staged);"
    "CREATE TABLE events (sequence INTEGER PRIMARY KEY AUTOINCREMENT, sandbox TEXT NOT NULL, time INTEGER NOT NULL,"
    " event TEXT NOT NULL, state TEXT NOT NULL, actor TEXT NOT NULL, detail TEXT);"
    "CREATE INDEX events_by_sandbox ON events (sandbox);",

    "ALTER TABLE sandboxes ADD COLUMN reported INTEGER NOT NULL DEFAULT 0;"
    "CREATE TABLE outbox (sequence INTEGER PRIMARY KEY AUTOINCREMENT, route TEXT NOT NULL, queued_at INTEGER NOT NULL,"
    " attempts INTEGER NOT NULL DEFAULT 0, attempted_at INTEGER, error TEXT, body TEXT NOT NULL);"
    "CREATE INDEX outbox_by_route ON outbox (route);",
};

static int read_version(struct store *store, cordon_error *error)
{
    AUTO_STATEMENT sqlite3_stmt *query = database_query(store, error, "PRAGMA user_version", "");
    int status = database_step(store, query, error);
    if (status < 0)
        return status;
    int version = sqlite3_column_int(query, 0);
    if (version < 0 || version > STORE_SCHEMA_VERSION)
        return fail(error, CORDON_ERROR_UNAVAILABLE,
                    "the records have schema version %d, and this Cordon knows up to %d: upgrade it", version,
                    STORE_SCHEMA_VERSION);
    return version;
}

static int apply_migrations(struct store *store, cordon_error *error)
{
    char stamp[48];
    int version = read_version(store, error); /* again, now that no one else can change it */
    int status = version;
    bool is_new = version == 0;
    while (status >= 0 && version < STORE_SCHEMA_VERSION)
        status = database_execute(store, migrations[version++], error);
    if (status >= 0 && is_new)
        status = record_restore_all(store, error);
    text_print(stamp, sizeof(stamp), "PRAGMA user_version = %d", STORE_SCHEMA_VERSION);
    return status < 0 ? status : database_execute(store, stamp, error);
}

int schema_migrate(struct store *store, cordon_error *error)
{
    int status = read_version(store, error);
    if (status < 0 || status == STORE_SCHEMA_VERSION)
        return status;
    /* This one statement does not use the busy handler. */
    int attempts = 0;
    do
        status = database_execute(store, "PRAGMA journal_mode = WAL", error);
    while (status == -CORDON_ERROR_TIMEOUT && database_wait_for_writer(store, attempts++));
    if (status < 0)
        return status;
    status = transaction_begin(store, error);
    return transaction_end(store, status < 0 ? status : apply_migrations(store, error), error);
}
