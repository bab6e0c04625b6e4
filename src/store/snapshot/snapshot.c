#include "store/snapshot/snapshot.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/locate.h"
#include "store/state_folder.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

struct snapshot *snapshot_new(cordon_error *error)
{
    struct snapshot *snapshot = malloc(sizeof(*snapshot));
    if (snapshot)
        *snapshot = (struct snapshot){ .folder = -1, .files = -1 };
    else
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    char *const texts[] = { snapshot->name,     snapshot->owner,       snapshot->profile,
                            snapshot->metadata, snapshot->provider,    snapshot->directory,
                            snapshot->home,     snapshot->layers_path, snapshot->host };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
    for (size_t i = 0; i < snapshot->part_count; i++)
        free(snapshot->parts[i].path);
    free(snapshot->parts);
    buffer_free(&snapshot->policy);
    strings_free(&snapshot->network_changes);
    snapshot_drop_locks(snapshot);
    close_fd(&snapshot->files);
    close_fd(&snapshot->folder);
    free(snapshot);
}

struct snapshot_part *snapshot_add_part(struct snapshot *snapshot, const char *path, enum part_kind kind)
{
    AUTO_FREE char *copy = snapshot->part_count < SNAPSHOT_MAX_PARTS ? strdup(path) : NULL;
    struct snapshot_part *part = copy ? array_append(&snapshot->parts, &snapshot->part_count, sizeof(*part)) : NULL;
    if (part) {
        part->path = take_pointer(&copy);
        part->kind = kind;
    }
    return part;
}

const struct snapshot_part *snapshot_find_part(const struct snapshot *snapshot, const char *path, enum part_kind kind)
{
    for (size_t i = 0; snapshot && i < snapshot->part_count; i++)
        if (snapshot->parts[i].kind == kind && strcmp(snapshot->parts[i].path, path) == 0)
            return &snapshot->parts[i];
    return NULL;
}

bool snapshot_has_layers_at(const struct snapshot *snapshot, const char *path)
{
    for (size_t i = 0; snapshot && i < snapshot->part_count; i++)
        if (snapshot->parts[i].layer_count && strcmp(snapshot->parts[i].path, path) == 0)
            return true;
    return false;
}

int snapshot_keep_lock(struct snapshot *snapshot, int lock)
{
    AUTO_CLOSE int taken = lock;
    int *place = lock < 0 ? NULL : array_append(&snapshot->locks, &snapshot->lock_count, sizeof(*place));
    return place ? (*place = take_fd(&taken)) : -1;
}

void snapshot_drop_locks(struct snapshot *snapshot)
{
    while (snapshot->lock_count)
        close(snapshot->locks[--snapshot->lock_count]);
    free(take_pointer(&snapshot->locks));
}

static uint64_t total_bytes(const struct snapshot *snapshot)
{
    uint64_t bytes = snapshot->files_bytes + snapshot->remote_bytes;
    for (const struct snapshot_part *part = snapshot->parts; part < snapshot->parts + snapshot->part_count; part++)
        for (size_t i = 0; i < part->layer_count; i++)
            bytes += part->layers[i].bytes;
    return bytes;
}

json_t *snapshot_report(const struct snapshot *snapshot)
{
    json_t *metadata = snapshot->metadata ? json_loads(snapshot->metadata, 0, NULL) : NULL;
    return json_pack("{si ss so ss so so so so so sI sI sb so}", "schema_version", SCHEMA_VERSION, "id", snapshot->id,
                     "name", json_text(snapshot->name), "sandbox", snapshot->sandbox, "owner",
                     json_text(snapshot->owner), "profile", json_text(snapshot->profile), "provider",
                     json_text(snapshot->provider), "host", json_text(snapshot->host), "created_at",
                     json_timestamp(snapshot->created_at_ms), "size_bytes", (json_int_t)total_bytes(snapshot),
                     "added_bytes", (json_int_t)snapshot->added_bytes, "has_processes", snapshot->has_processes,
                     "metadata", metadata ? metadata : json_object());
}

static bool make_folder(int dir, const char *name)
{
    return mkdirat(dir, name, 0700) == 0 || errno == EEXIST;
}

/* The folder for pending ones comes last, and so stands for all. Root's sandbox mounts layers as another user, who is
 * handed their folder: the one above keeps everybody else out. */
static int make_store(int state)
{
    AUTO_CLOSE int store = make_folder(state, SNAPSHOTS_FOLDER) ? open_folder(state, SNAPSHOTS_FOLDER) : -1;
    if (store < 0 || faccessat(store, SNAPSHOT_PENDING, F_OK, 0) == 0)
        return take_fd(&store);
    if (!make_folder(store, SNAPSHOT_LAYERS) || fchmodat(store, SNAPSHOT_LAYERS, 0711, 0) < 0 ||
        !make_folder(store, SNAPSHOT_PENDING) || fsync(store) < 0 || fsync(state) < 0)
        return -1;
    return take_fd(&store);
}

int snapshots_open(cordon_error *error)
{
    AUTO_CLOSE int state = state_folder_open(error);
    if (state < 0)
        return state;
    int store = make_store(state);
    return store < 0 ? state_folder_fail(error, "open the folder for snapshots") : store;
}
