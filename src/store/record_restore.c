#include "store/record_restore.h"

#include "base/scope.h"
#include "os/file.h"
#include "store/database.h"
#include "store/event_log.h"
#include "store/record_backup.h"
#include "store/record_table.h"
#include "store/sandbox_folder.h"
#include "store/transaction.h"

/* A copy may also be of a change that was never committed, so it counts only if the sandbox has a folder or
 * is alive on another host. */
static bool is_confirmed(struct store *store, const char *id)
{
    AUTO(record_free) struct record record = { 0 };
    return record_table_load(store, id, &record, NULL) > 0 &&
           (sandbox_folder_exists(store->folder, SANDBOXES_FOLDER, id) ||
            sandbox_folder_exists(store->folder, STAGES_FOLDER, id) ||
            sandbox_folder_exists(store->folder, OUTPUTS_FOLDER, id) ||
            (record_is_remote(&record) && !record.ended_at_ms));
}

static int restore(struct store *store, int backups, const char *id, cordon_error *error)
{
    int status = record_table_has(store, id, error);
    if (status != 0 || (status = record_backup_insert(store, backups, id, error)) <= 0)
        return status;
    if (is_confirmed(store, id))
        return event_log_add(store, id, "recovered", RECORD_ACTOR_AUTOMATION, NULL, error);
    unlinkat(backups, id, 0);
    return database_change(store, database_query(store, error, "DELETE FROM sandboxes WHERE id = ?", "t", id), error);
}

int record_restore_all(struct store *store, cordon_error *error)
{
    AUTO_CLOSEDIR DIR *listing = listing_open(store->folder, RECORD_BACKUP_FOLDER);
    int status = transaction_begin(store, error);
    for (const struct dirent *entry; status >= 0 && listing && (entry = listing_next(listing));)
        if (sandbox_id_valid(entry->d_name))
            status = restore(store, dirfd(listing), entry->d_name, error);
    return transaction_end(store, status < 0 ? status : 0, error);
}
