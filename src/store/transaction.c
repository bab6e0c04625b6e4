#include "store/transaction.h"

#include "base/scope.h"
#include "os/folder_watch.h"
#include "store/database.h"

#include <fcntl.h>
#include <sys/stat.h>

int transaction_begin(struct store *store, cordon_error *error)
{
    return store->depth++ ? 0 : database_execute(store, "BEGIN IMMEDIATE", error);
}

int transaction_end(struct store *store, int status, cordon_error *error)
{
    if (--store->depth)
        return status;
    if (status >= 0)
        status = database_execute(store, "COMMIT", error);
    if (status < 0)
        database_execute(store, "ROLLBACK", NULL);
    else
        utimensat(store->folder, DATABASE_NAME, NULL, 0); /* for transaction_watch: the writes come before the commit */
    return status;
}

int transaction_watch(struct store *store, cordon_error *error)
{
    AUTO_CLOSE int watch = folder_watch_open();
    if (watch < 0 || folder_watch_add(watch, store->folder, DATABASE_NAME, FOLDER_WATCH_ATTRIBUTES) < 0)
        return fail_errno(error, "watch for events");
    return take_fd(&watch);
}
