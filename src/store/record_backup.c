#include "store/record_backup.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "store/database.h"
#include "store/record_table.h"
#include "store/sandbox_folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#define KIND "cordon record"
/* The rowid comes first, since it is the order of a list. */
#define COLUMNS "rowid, reported, " RECORD_COLUMNS

enum { BACKUP_VERSION = 1, COLUMN_COUNT = 20, BACKUP_MAX_BYTES = 1 << 20, PATH_SIZE = 32 };

static const char *path_of(const char *id, char out[PATH_SIZE])
{
    text_print(out, PATH_SIZE, RECORD_BACKUP_FOLDER "/%s", id);
    return out;
}

/* In place, since some file systems write a file out at once when it replaces another. */
static void write_copy(int state, const char *path, const struct buffer *bytes)
{
    (void)mkdirat(state, RECORD_BACKUP_FOLDER, 0700);
    AUTO_CLOSE int fd = openat(state, path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0 && (write_all(fd, bytes->data, bytes->size) < 0 || ftruncate(fd, (off_t)bytes->size) < 0))
        unlinkat(state, path, 0);
}

void record_backup_update(struct store *store, const char *id)
{
    const char *sql = "SELECT " COLUMNS " FROM sandboxes WHERE id = ? AND (ended_at IS NULL OR staged OR ?)";
    AUTO(buffer_free) struct buffer bytes = { 0 };
    char path[PATH_SIZE];
    if (!sandbox_id_valid(id))
        return;
    AUTO_STATEMENT sqlite3_stmt *row =
        database_query(store, NULL, sql, "ti", id, (int64_t)sandbox_folder_exists(store->folder, OUTPUTS_FOLDER, id));
    int found = database_step(store, row, NULL);
    if (found == 0)
        unlinkat(store->folder, path_of(id, path), 0);
    if (found <= 0)
        return;
    buffer_put_string(&bytes, KIND);
    buffer_put_u32(&bytes, BACKUP_VERSION);
    for (int column = 0; column < COLUMN_COUNT; column++)
        buffer_put_string(&bytes, database_column_text(row, column));
    if (!bytes.failed)
        write_copy(store->folder, path_of(id, path), &bytes);
}

static int insert_copy(struct store *store, const char *id, struct cursor bytes, cordon_error *error)
{
    const char *sql = "INSERT OR IGNORE INTO sandboxes (" COLUMNS ") VALUES ((SELECT ?1 WHERE NOT EXISTS "
                      "(SELECT 1 FROM sandboxes WHERE rowid = ?1)), ?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)";
    if (!text_equal(cursor_string(&bytes), KIND) || cursor_u32(&bytes) != BACKUP_VERSION)
        return 0;
    int64_t rowid = strtoll(cursor_string(&bytes), NULL, 10);
    AUTO_STATEMENT sqlite3_stmt *insert = database_query(store, error, sql, "i", rowid);
    for (int column = 1; insert && column < COLUMN_COUNT; column++) {
        const char *text = cursor_string(&bytes);
        bytes.failed |= column == 2 && !text_equal(text, id);
        bytes.failed |= text[0] && sqlite3_bind_text(insert, column + 1, text, -1, SQLITE_STATIC) != SQLITE_OK;
    }
    return insert && (bytes.failed || bytes.left) ? 0 : database_change(store, take_pointer(&insert), error);
}

int record_backup_insert(struct store *store, int backups, const char *id, cordon_error *error)
{
    AUTO(buffer_free) struct buffer bytes = { 0 };
    if (file_read(backups, id, BACKUP_MAX_BYTES, &bytes) < 0)
        return 0;
    return insert_copy(store, id, cursor_over(bytes.data, bytes.size), error);
}
