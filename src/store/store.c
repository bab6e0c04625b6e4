#include "store/store.h"

#include "base/scope.h"
#include "os/fork_guard.h"
#include "store/database.h"
#include "store/outbox_delivery.h"
#include "store/schema.h"

#include <sys/file.h>

static struct store *open_store(bool never_waits, cordon_error *error)
{
    AUTO_STORE struct store *store = malloc(sizeof(*store));
    if (!store) {
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    fork_guard_enter();
    *store = (struct store){ .folder = state_folder_open(error), .never_waits = never_waits };
    bool is_new = store->folder >= 0 && database_is_missing(store);
    if (store->folder < 0 || (is_new && database_clear_remains(store, error) < 0))
        return NULL;
    int status = database_open(store, error);
    if (status == 0)
        status = schema_migrate(store, error);
    if (is_new)
        flock(store->folder, LOCK_UN);
    if (status < 0)
        return NULL;
    store->delivers_on_close = true;
    return take_pointer(&store);
}

struct store *store_open(cordon_error *error)
{
    return open_store(false, error);
}

struct store *store_open_nowait(cordon_error *error)
{
    return open_store(true, error);
}

void store_close(struct store *store)
{
    if (!store)
        return;
    if (store->delivers_on_close)
        outbox_delivery_start(store);
    sqlite3_close(store->database);
    close_fd(&store->folder);
    fork_guard_leave();
    free(store);
}

int store_folder(const struct store *store)
{
    return store->folder;
}

static void on_abandoned(void *context, int parent, const char *id, int folder)
{
    struct store **store = context;
    (void)parent;
    (void)folder;
    if (!*store)
        *store = store_open(NULL);
    if (*store)
        reclaim_sandbox(*store, id);
}

void store_sweep(void)
{
    AUTO_STORE struct store *store = NULL;
    AUTO_CLOSE int state = state_folder_open(NULL);
    if (state >= 0)
        sandbox_folder_visit_abandoned(state, on_abandoned, &store);
}
