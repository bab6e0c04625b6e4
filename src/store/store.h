/* The store: records of sandboxes and their events, in SQLite, within the state folder (state_folder.h).
 *
 * There is no daemon. Each command, keeper and server opens the database itself, as the user, and they meet only
 * through its locks and those on the sandboxes' folders. The one process that the store starts is cordon-hub (hub.h).
 * Nothing inside a sandbox can see the state folder.
 *
 * Open the store for one task and close it again: no process keeps it open while idle. A commit survives the end of any
 * process; a power cut may lose the last ones, and nothing else. */
#pragma once

#include "store/reclaim.h"
#include "store/record_restore.h"
#include "store/record_table.h"
#include "store/sandbox_folder.h"
#include "store/store_add.h"
#include "store/store_query.h"
#include "store/store_update.h"
#include "store/transaction.h"

/* Makes or migrates the database as needed. */
struct store *store_open(cordon_error *error);
/* The same, but it fails rather than wait for another writer, and never waits for the disk. */
struct store *store_open_nowait(cordon_error *error);
void store_close(struct store *store);
/* The state folder. It stays the store's. */
int store_folder(const struct store *store);

static inline void store_release(struct store **store)
{
    store_close(*store);
}
#define AUTO_STORE __attribute__((cleanup(store_release)))

/* Reclaims what dead keepers left. It opens the database only if there are any. */
void store_sweep(void);
