#include "store/snapshot/sweep.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/locate.h"
#include "store/snapshot/layers.h"
#include "store/state_folder.h"

#include <fcntl.h>
#include <sys/file.h>

enum { BATCH_SIZE = 64 };

static bool mark_uses(int parent, const char *name, json_t *used)
{
    char path[NAME_MAX + sizeof("/" SNAPSHOT_USES)];
    text_print(path, sizeof(path), "%s/" SNAPSHOT_USES, name);
    AUTO_CLOSEDIR DIR *listing = listing_open(parent, path);
    if (!listing)
        return errno == ENOENT || errno == ENOTDIR;
    for (const struct dirent *entry; errno = 0, (entry = listing_next(listing));)
        if (json_object_set_new_nocheck(used, entry->d_name, json_true()) < 0)
            return false;
    return errno == 0;
}

static bool mark_users_in(int state, const char *folder, json_t *used)
{
    AUTO_CLOSEDIR DIR *listing = listing_open(state, folder);
    if (!listing)
        return errno == ENOENT;
    for (const struct dirent *entry; errno = 0, (entry = listing_next(listing));)
        if (!mark_uses(dirfd(listing), entry->d_name, used))
            return false;
    return errno == 0;
}

/* The set of layers that are named. NULL unless all of it is known, since a guess could cost a snapshot its files. */
static json_t *find_used(int state)
{
    AUTO_JSON json_t *used = json_object();
    bool is_whole = used && mark_users_in(state, SNAPSHOTS_FOLDER, used) && mark_users_in(state, STAGES_FOLDER, used);
    return is_whole ? take_pointer(&used) : NULL;
}

static int lock_if_free(int parent, const char *name)
{
    AUTO_CLOSE int folder = open_folder(parent, name);
    return folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) == 0 ? take_fd(&folder) : -1;
}

/* Whoever names a layer holds it until the name is in place. So once the lock is had, a new look at the names is final.
 */
static bool remove_if_unused(int state, int layers, char *const *ids, size_t count)
{
    int locks[BATCH_SIZE];
    bool has_any = false;
    bool is_done = true;
    for (size_t i = 0; i < count; i++)
        has_any |= (locks[i] = lock_if_free(layers, ids[i])) >= 0;
    AUTO_JSON json_t *used = has_any ? find_used(state) : NULL;
    for (size_t i = 0; i < count; i++) {
        if (used && locks[i] >= 0 && !json_object_get(used, ids[i]))
            is_done &= layers_remove(layers, ids[i], locks[i]) == 0;
        close_fd(&locks[i]);
    }
    return is_done;
}

static bool remove_layers(int state, int layers)
{
    bool is_done = true;
    AUTO(strings_free) struct strings unused = { 0 };
    AUTO_JSON json_t *used = find_used(state);
    AUTO_CLOSEDIR DIR *listing = used ? listing_open(layers, ".") : NULL;
    for (const struct dirent *entry; listing && (entry = listing_next(listing));)
        if (sandbox_id_valid(entry->d_name) && !json_object_get(used, entry->d_name))
            strings_add(&unused, entry->d_name);
    for (size_t at = 0; at < unused.count; at += BATCH_SIZE)
        is_done &= remove_if_unused(state, layers, unused.items + at,
                                    unused.count - at < BATCH_SIZE ? unused.count - at : BATCH_SIZE);
    return is_done;
}

static void remove_pending(int pending)
{
    AUTO_CLOSEDIR DIR *listing = listing_open(pending, ".");
    for (const struct dirent *entry; listing && (entry = listing_next(listing));) {
        AUTO_CLOSE int lock = lock_if_free(pending, entry->d_name);
        if (lock >= 0)
            remove_tree(pending, entry->d_name);
    }
}

bool snapshots_sweep_in(int state)
{
    AUTO_CLOSE int pending = state < 0 ? -1 : open_folder(state, SNAPSHOTS_FOLDER "/" SNAPSHOT_PENDING);
    AUTO_CLOSE int layers = pending < 0 ? -1 : open_folder(state, SNAPSHOTS_FOLDER "/" SNAPSHOT_LAYERS);
    if (layers < 0)
        return true;
    remove_pending(pending);
    return remove_layers(state, layers);
}

bool snapshots_sweep(void)
{
    AUTO_CLOSE int state = state_folder_open(NULL);
    return snapshots_sweep_in(state);
}
