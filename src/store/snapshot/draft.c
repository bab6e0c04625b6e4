#include "store/snapshot/draft.h"

#include "base/scope.h"
#include "os/locate.h"
#include "store/snapshot/catalogue.h"
#include "store/snapshot/description.h"
#include "store/snapshot/layers.h"
#include "store/state_folder.h"

#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#define ACTION "store the snapshot"

static int check_name(int store, const struct snapshot *snapshot, cordon_error *error)
{
    return snapshot->name ? catalogue_check_name_free(store, snapshot->owner, snapshot->name, error) : 0;
}

int snapshot_draft_begin(int store, struct snapshot *snapshot, cordon_error *error)
{
    int status = snapshot->name ? sandbox_name_check(snapshot->name, error) : 0;
    if (status < 0 || (status = check_name(store, snapshot, error)) < 0)
        return status;
    AUTO_CLOSE int pending = open_folder(store, SNAPSHOT_PENDING);
    snapshot->folder = pending < 0 ? -1 : layers_make_held(pending, 0700, snapshot->id);
    return snapshot->folder < 0 ? state_folder_fail(error, ACTION) : 0;
}

int snapshot_draft_open_files(struct snapshot *snapshot, cordon_error *error)
{
    if (mkdirat(snapshot->folder, SNAPSHOT_FILES, 0700) < 0 ||
        (snapshot->files = open_folder(snapshot->folder, SNAPSHOT_FILES)) < 0)
        return state_folder_fail(error, ACTION);
    return 0;
}

static int write_durably(const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->part_count; i++)
        if (layers_note_use(snapshot->folder, &snapshot->parts[i]) < 0)
            return -1;
    if (description_write(snapshot->folder, snapshot, true) < 0 || layers_flush_uses(snapshot->folder) < 0)
        return -1;
    return fsync(snapshot->folder);
}

/* The lock is for the name alone, which another sandbox's snapshot may have taken meanwhile. */
static int move_into_place(int store, const struct snapshot *snapshot, cordon_error *error)
{
    char name[SNAPSHOT_FOLDER_NAME_SIZE];
    AUTO_CLOSE int pending = open_folder(store, SNAPSHOT_PENDING);
    if (pending < 0 || (snapshot->name && TEMP_FAILURE_RETRY(flock(pending, LOCK_EX)) < 0))
        return state_folder_fail(error, ACTION);
    int status = check_name(store, snapshot, error);
    if (status < 0)
        return status;
    catalogue_folder_name(snapshot, name);
    if (renameat(pending, snapshot->id, store, name) < 0)
        return state_folder_fail(error, ACTION);
    if (fsync(store) == 0)
        return 0;
    status = state_folder_fail(error, ACTION);
    (void)renameat(store, name, pending, snapshot->id);
    return status;
}

int snapshot_draft_publish(int store, struct snapshot *snapshot, cordon_error *error)
{
    if ((snapshot->is_passing ? description_write(snapshot->folder, snapshot, false) : write_durably(snapshot)) < 0)
        return state_folder_fail(error, ACTION);
    return snapshot->is_passing ? 0 : move_into_place(store, snapshot, error);
}
