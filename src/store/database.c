#include "store/database.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/descriptors.h"
#include "os/places.h"
#include "os/wait.h"
#include "store/state_folder.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#define VERBATIM_VFS "cordon-verbatim"

enum {
    BUSY_STEP_US = 250,
    BUSY_MAX_STEPS = 16,
    BUSY_ATTEMPTS = 8000, /* about 30 s */
    LOG_MAX_PAGES = 128,
    SQLITE_PATH_BYTES = 480, /* it takes 512, with its own suffixes */
};

static int fail_database(struct store *store, cordon_error *error)
{
    int code = sqlite3_extended_errcode(store->database);
    int cause = sqlite3_system_errno(store->database);
    int kind = code & 0xff;
    if (kind == SQLITE_FULL || code == SQLITE_IOERR_SHMSIZE ||
        ((kind == SQLITE_IOERR || kind == SQLITE_CANTOPEN) && (cause == ENOSPC || cause == EDQUOT))) {
        errno = ENOSPC;
        return state_folder_fail(error, "write the records");
    }
    if (kind == SQLITE_BUSY)
        return fail(error, CORDON_ERROR_TIMEOUT, "another process keeps the state folder's " DATABASE_NAME " locked");
    if (kind == SQLITE_CORRUPT || kind == SQLITE_NOTADB)
        return fail(error, CORDON_ERROR_SYSTEM,
                    "the state folder's " DATABASE_NAME
                    " is damaged: move it away, and live sandboxes and stages will be found again");
    errno = cause;
    if (cause && (kind == SQLITE_IOERR || kind == SQLITE_CANTOPEN))
        return fail_errno(error, "use the state folder's " DATABASE_NAME);
    return fail(error, CORDON_ERROR_SYSTEM, "cannot use the state folder's " DATABASE_NAME ": %s",
                sqlite3_errmsg(store->database));
}

int database_execute(struct store *store, const char *sql, cordon_error *error)
{
    return sqlite3_exec(store->database, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : fail_database(store, error);
}

sqlite3_stmt *database_query(struct store *store, cordon_error *error, const char *sql, const char *types, ...)
{
    AUTO_STATEMENT sqlite3_stmt *statement = NULL;
    int code = sqlite3_prepare_v2(store->database, sql, -1, &statement, NULL);
    va_list arguments;
    va_start(arguments, types);
    for (int i = 0; code == SQLITE_OK && types[i]; i++) {
        if (types[i] == 't') {
            code = sqlite3_bind_text(statement, i + 1, va_arg(arguments, const char *), -1, SQLITE_STATIC);
            continue;
        }
        int64_t number = va_arg(arguments, int64_t);
        if (number || types[i] == 'i')
            code = sqlite3_bind_int64(statement, i + 1, number);
    }
    va_end(arguments);
    if (code == SQLITE_OK)
        return take_pointer(&statement);
    fail_database(store, error);
    return NULL;
}

int database_step(struct store *store, sqlite3_stmt *statement, cordon_error *error)
{
    if (!statement)
        return error ? -error->code : -CORDON_ERROR_SYSTEM;
    int code = sqlite3_step(statement);
    return code == SQLITE_ROW || code == SQLITE_DONE ? code == SQLITE_ROW : fail_database(store, error);
}

int database_change(struct store *store, sqlite3_stmt *statement, cordon_error *error)
{
    int status = database_step(store, statement, error);
    sqlite3_finalize(statement);
    return status < 0 ? status : sqlite3_changes(store->database);
}

int database_collect(struct store *store, sqlite3_stmt *statement, struct strings *texts, cordon_error *error)
{
    int status;
    while ((status = database_step(store, statement, error)) > 0)
        if (database_column_text(statement, 0))
            strings_add(texts, database_column_text(statement, 0));
    sqlite3_finalize(statement);
    return status;
}

const char *database_column_text(sqlite3_stmt *statement, int column)
{
    return (const char *)sqlite3_column_text(statement, column);
}

int database_wait_for_writer(void *context, int attempts)
{
    const struct store *store = context;
    if (store->never_waits || attempts >= BUSY_ATTEMPTS)
        return 0;
    wait_us(BUSY_STEP_US * (uint64_t)(attempts < BUSY_MAX_STEPS ? attempts + 1 : BUSY_MAX_STEPS));
    return 1;
}

/* Whoever opens the database first reads the whole log, so it is kept short. Folding it in is the only step that waits
 * for the disk, so it is not done at every close, as it would be by default. */
static int shorten_log(void *context, sqlite3 *database, const char *name, int pages)
{
    struct store *store = context;
    if (pages < LOG_MAX_PAGES || store->never_waits)
        return SQLITE_OK;
    store->never_waits = pages < 8 * LOG_MAX_PAGES;
    sqlite3_wal_checkpoint_v2(database, name, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    store->never_waits = false;
    return SQLITE_OK;
}

static int keep_path(sqlite3_vfs *vfs, const char *path, int capacity, char *out)
{
    (void)vfs;
    return text_print(out, (size_t)capacity, "%s", path) ? SQLITE_OK : SQLITE_CANTOPEN;
}

static void register_verbatim_vfs(void)
{
    static sqlite3_vfs verbatim;
    const sqlite3_vfs *usual = sqlite3_vfs_find(NULL);
    if (!usual)
        return;
    verbatim = *usual;
    verbatim.zName = VERBATIM_VFS;
    verbatim.xFullPathname = keep_path;
    sqlite3_vfs_register(&verbatim, 0);
}

/* A path that is too long for SQLite goes through the folder's descriptor, which it must not resolve again. */
static int open_file(struct store *store, cordon_error *error)
{
    static pthread_once_t registered = PTHREAD_ONCE_INIT;
    char folder[PATH_MAX];
    char path[SQLITE_PATH_BYTES];
    const char *vfs = NULL;
    int status = place_state(folder, error);
    if (status < 0)
        return status;
    if (!text_print(path, sizeof(path), "%s/" DATABASE_NAME, folder)) {
        pthread_once(&registered, register_verbatim_vfs);
        text_print(path, sizeof(path), "%s/" DATABASE_NAME, descriptor_path(store->folder, folder));
        vfs = VERBATIM_VFS;
    }
    /* Made here for its mode, and without opening it: closing a descriptor would drop another thread's locks. */
    if (mknodat(store->folder, DATABASE_NAME, S_IFREG | 0600, 0) < 0 && errno == ENOSPC)
        return state_folder_fail(error, "make the records");
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    return sqlite3_open_v2(path, &store->database, flags, vfs) == SQLITE_OK ? 0 : fail_database(store, error);
}

bool database_is_missing(const struct store *store)
{
    struct stat status;
    if (fstatat(store->folder, DATABASE_NAME, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT;
    return S_ISREG(status.st_mode) && status.st_size == 0;
}

int database_clear_remains(struct store *store, cordon_error *error)
{
    static const char *const files[] = { DATABASE_NAME "-wal", DATABASE_NAME "-shm", DATABASE_NAME };
    for (int attempts = 0; flock(store->folder, LOCK_EX | LOCK_NB) < 0; attempts++) {
        if (errno != EWOULDBLOCK)
            return fail_errno(error, "lock the state folder");
        if (!database_wait_for_writer(store, attempts))
            return fail(error, CORDON_ERROR_TIMEOUT, "another process keeps the state folder locked");
    }
    for (size_t i = 0; i < COUNT_OF(files) && database_is_missing(store); i++)
        unlinkat(store->folder, files[i], 0);
    return 0;
}

int database_open(struct store *store, cordon_error *error)
{
    int status = open_file(store, error);
    if (status < 0)
        return status;
    sqlite3_busy_handler(store->database, database_wait_for_writer, store);
    sqlite3_wal_hook(store->database, shorten_log, store);
    sqlite3_db_config(store->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    return database_execute(store, "PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY", error);
}
