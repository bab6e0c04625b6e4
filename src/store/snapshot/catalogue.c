#include "store/snapshot/catalogue.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/locate.h"
#include "os/places.h"
#include "store/receipt/digest.h"
#include "store/snapshot/description.h"
#include "store/snapshot/layers.h"
#include "store/state_folder.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

enum { ID_LENGTH = SANDBOX_ID_SIZE - 1, OWNER_HASH_LENGTH = 32, NAME_OFFSET = ID_LENGTH + OWNER_HASH_LENGTH + 2 };

static void hash_owner(const char *owner, char out[DIGEST_TEXT_SIZE])
{
    digest_text_of(owner ? owner : "", owner ? strlen(owner) : 0, out);
    out[OWNER_HASH_LENGTH] = '\0';
}

void catalogue_folder_name(const struct snapshot *snapshot, char out[SNAPSHOT_FOLDER_NAME_SIZE])
{
    char owner[DIGEST_TEXT_SIZE];
    hash_owner(snapshot->owner, owner);
    text_print(out, SNAPSHOT_FOLDER_NAME_SIZE, "%s.%s.%s", snapshot->id, owner, snapshot->name ? snapshot->name : "");
}

/* The names of the folders whose owner has that hash and that have that name; NULL for either is any. */
static int list_folders(int store, const char *owner_hash, const char *name, struct strings *folders,
                        cordon_error *error)
{
    AUTO_CLOSEDIR DIR *listing = listing_open(store, ".");
    if (!listing)
        return fail_errno(error, "list the snapshots");
    for (const struct dirent *entry; (entry = listing_next(listing));) {
        const char *folder = entry->d_name;
        if (strlen(folder) >= NAME_OFFSET && folder[ID_LENGTH] == '.' &&
            (!owner_hash || text_after(folder + ID_LENGTH + 1, owner_hash)) &&
            (!name || strcmp(folder + NAME_OFFSET, name) == 0))
            strings_add(folders, folder);
    }
    return folders->failed ? fail_memory(error) : 0;
}

static int list_owned(int store, const char *owner, const char *name, struct strings *folders, cordon_error *error)
{
    char hash[DIGEST_TEXT_SIZE];
    hash_owner(owner, hash);
    return list_folders(store, hash, name, folders, error);
}

int catalogue_check_name_free(int store, const char *owner, const char *name, cordon_error *error)
{
    AUTO(strings_free) struct strings folders = { 0 };
    int status = list_owned(store, owner, name, &folders, error);
    if (status == 0 && folders.count)
        return fail(error, CORDON_ERROR_CONFLICT,
                    "there is a snapshot named '%s' already: take another name, or `cordon snapshots remove %.*s`",
                    name, ID_LENGTH, folders.items[0]);
    return status;
}

/* A whole id comes before a name, and that before a prefix. */
static int find(int store, const char *reference, char out[SNAPSHOT_FOLDER_NAME_SIZE], cordon_error *error)
{
    AUTO(strings_free) struct strings folders = { 0 };
    char nobody[DIGEST_TEXT_SIZE];
    const char *named = NULL;
    const char *prefixed = NULL;
    size_t prefixed_count = 0;
    int status = list_folders(store, NULL, NULL, &folders, error);
    hash_owner(NULL, nobody);
    for (size_t i = 0; reference[0] && i < folders.count; i++) {
        const char *folder = folders.items[i];
        if (strcmp(folder + NAME_OFFSET, reference) == 0 && text_after(folder + ID_LENGTH + 1, nobody))
            named = folder;
        if (strlen(reference) <= ID_LENGTH && text_after(folder, reference) && prefixed_count++ == 0)
            prefixed = folder;
    }
    const char *found = named && !(prefixed && strlen(reference) == ID_LENGTH) ? named : prefixed;
    if (status < 0)
        return status;
    if (!found)
        return fail(error, CORDON_ERROR_NOT_FOUND, "there is no snapshot '%.80s': `cordon snapshots` lists them",
                    reference);
    if (found != named && prefixed_count > 1)
        return fail(error, CORDON_ERROR_INVALID, "several snapshots' ids start with '%s': give more of it", reference);
    text_print(out, SNAPSHOT_FOLDER_NAME_SIZE, "%s", found);
    return 0;
}

/* `name` starts with the id. */
static struct snapshot *open_in(int dir, const char *name, cordon_error *error)
{
    AUTO_SNAPSHOT *snapshot = snapshot_new(error);
    if (!snapshot)
        return NULL;
    text_print(snapshot->id, sizeof(snapshot->id), "%.*s", ID_LENGTH, name);
    if ((snapshot->folder = open_folder(dir, name)) >= 0)
        return take_pointer(&snapshot);
    if (errno == ENOENT)
        error_set(error, CORDON_ERROR_NOT_FOUND, "there is no snapshot '%s'", snapshot->id);
    else
        error_set_errno(error, "open snapshot %s", snapshot->id);
    return NULL;
}

static struct snapshot *open_published(int store, const char *reference, cordon_error *error)
{
    char folder[SNAPSHOT_FOLDER_NAME_SIZE];
    return find(store, reference, folder, error) < 0 ? NULL : open_in(store, folder, error);
}

/* What looks like damage may be a removal that came in between. */
static void blame_removal(int store, const struct snapshot *snapshot, cordon_error *error)
{
    char folder[SNAPSHOT_FOLDER_NAME_SIZE];
    if (!snapshot->is_passing && find(store, snapshot->id, folder, NULL) == -CORDON_ERROR_NOT_FOUND)
        error_set(error, CORDON_ERROR_NOT_FOUND, "snapshot %s has just been removed", snapshot->id);
}

/* Only its maker knows the id, and that only once it is complete. */
static struct snapshot *open_passing(int store, const char *id)
{
    AUTO_CLOSE int pending = sandbox_id_valid(id) ? open_folder(store, SNAPSHOT_PENDING) : -1;
    struct snapshot *snapshot = pending < 0 ? NULL : open_in(pending, id, NULL);
    if (snapshot)
        snapshot->is_passing = true;
    return snapshot;
}

static struct snapshot *open_any(int store, const char *reference, cordon_error *error)
{
    struct snapshot *snapshot = store < 0 ? NULL : open_passing(store, reference);
    return snapshot || store < 0 ? snapshot : open_published(store, reference, error);
}

struct snapshot *catalogue_read(const char *reference, cordon_error *error)
{
    AUTO_CLOSE int store = snapshots_open(error);
    AUTO_SNAPSHOT *snapshot = open_any(store, reference, error);
    if (!snapshot || description_read_whole(snapshot->folder, snapshot, error) == 0)
        return take_pointer(&snapshot);
    blame_removal(store, snapshot, error);
    return NULL;
}

static int hold_layers(int store, struct snapshot *snapshot, cordon_error *error)
{
    AUTO_CLOSE int layers = open_folder(store, SNAPSHOT_LAYERS);
    for (const struct snapshot_part *part = snapshot->parts; part < snapshot->parts + snapshot->part_count; part++)
        for (const struct snapshot_layer *layer = part->layers; layer < part->layers + part->layer_count; layer++) {
            bool is_held = snapshot_keep_lock(snapshot, layers_hold(layers, layer->id)) >= 0;
            AUTO_CLOSE int tree = is_held ? layers_open_tree(layers, layer->id) : -1;
            if (tree < 0 && (errno == ENOENT || errno == ENOTDIR))
                return description_fail_damaged(snapshot, "a layer of its files is missing", error);
            if (tree < 0)
                return fail_errno(error, "open the files of snapshot %s", snapshot->id);
        }
    return 0;
}

static int open_for_use(int store, struct snapshot *snapshot, cordon_error *error)
{
    char state[PATH_MAX];
    char real[PATH_MAX];
    int status = description_read_whole(snapshot->folder, snapshot, error);
    if (status < 0 || (status = hold_layers(store, snapshot, error)) < 0)
        return status;
    snapshot->files = open_folder(snapshot->folder, SNAPSHOT_FILES);
    if (snapshot->files < 0 && snapshot->files_bytes)
        return description_fail_damaged(snapshot, "its provider's files are missing", error);
    if (place_state(state, NULL) < 0 || !realpath(state, real))
        return fail_errno(error, "find the state folder");
    snapshot->layers_path = text_format("%s/" SNAPSHOTS_FOLDER "/" SNAPSHOT_LAYERS, real);
    return snapshot->layers_path ? 0 : fail_memory(error);
}

struct snapshot *catalogue_open(const char *reference, cordon_error *error)
{
    AUTO_CLOSE int store = snapshots_open(error);
    AUTO_SNAPSHOT *snapshot = open_any(store, reference, error);
    if (!snapshot)
        return NULL;
    if (open_for_use(store, snapshot, error) == 0)
        return take_pointer(&snapshot);
    blame_removal(store, snapshot, error);
    return NULL;
}

static json_t *report_of_unreadable(const char *folder, const char *owner, const cordon_error *cause)
{
    return json_pack("{si ss# so so so}", "schema_version", SCHEMA_VERSION, "id", folder, ID_LENGTH, "name",
                     json_text(folder[NAME_OFFSET] ? folder + NAME_OFFSET : NULL), "owner", json_text(owner), "error",
                     json_text(cause->message));
}

/* Timestamps sort as text. Those that have none come first. */
static int insert_by_age(json_t *reports, json_t *report)
{
    const char *time = json_member_text(report, "created_at");
    size_t low = 0;
    for (size_t high = time ? json_array_size(reports) : 0; low < high;) {
        size_t middle = (low + high) / 2;
        const char *other = json_member_text(json_array_get(reports, middle), "created_at");
        if (other && strcmp(other, time) > 0)
            high = middle;
        else
            low = middle + 1;
    }
    return json_array_insert_new(reports, low, report);
}

static int add_report(int store, const char *folder, const struct snapshot_filter *filter, json_t *reports)
{
    cordon_error cause;
    AUTO_SNAPSHOT *snapshot = open_in(store, folder, &cause);
    if (snapshot && description_read(snapshot->folder, snapshot, &cause) == 0)
        return filter->sandbox && !text_equal(filter->sandbox, snapshot->sandbox)
                   ? 0
                   : insert_by_age(reports, snapshot_report(snapshot));
    if (filter->sandbox || faccessat(store, folder, F_OK, 0) < 0)
        return 0;
    return insert_by_age(reports, report_of_unreadable(folder, filter->owner, &cause));
}

json_t *catalogue_list(const struct snapshot_filter *filter, cordon_error *error)
{
    AUTO(strings_free) struct strings folders = { 0 };
    AUTO_CLOSE int store = snapshots_open(error);
    if (store < 0 || (filter->owner ? list_owned(store, filter->owner, filter->name, &folders, error)
                                    : list_folders(store, NULL, filter->name, &folders, error)) < 0)
        return NULL;
    AUTO_JSON json_t *reports = json_array();
    size_t done = 0;
    while (done < folders.count && add_report(store, folders.items[done], filter, reports) == 0)
        done++;
    if (reports && done == folders.count)
        return take_pointer(&reports);
    error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    return NULL;
}

static uint64_t bytes_not_counted(const struct snapshot *snapshot, json_t *counted)
{
    uint64_t bytes = snapshot->files_bytes;
    for (const struct snapshot_part *part = snapshot->parts; part < snapshot->parts + snapshot->part_count; part++)
        for (const struct snapshot_layer *layer = part->layers; layer < part->layers + part->layer_count; layer++) {
            bytes += json_object_get(counted, layer->id) ? 0 : layer->bytes;
            json_object_set_new(counted, layer->id, json_true());
        }
    return bytes;
}

int catalogue_usage(const char *owner, uint64_t *count, uint64_t *bytes, cordon_error *error)
{
    AUTO(strings_free) struct strings folders = { 0 };
    AUTO_JSON json_t *counted = json_object();
    AUTO_CLOSE int store = snapshots_open(error);
    int status = store < 0 ? store : list_owned(store, owner, NULL, &folders, error);
    *count = folders.count;
    *bytes = 0;
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_SNAPSHOT *snapshot = open_in(store, folders.items[i], NULL);
        if (snapshot && description_read(snapshot->folder, snapshot, NULL) == 0)
            *bytes += bytes_not_counted(snapshot, counted);
    }
    return status;
}

/* The rename must be on the disk before any layer goes, or a power cut would bring back a snapshot without them. */
int catalogue_remove(const char *reference, cordon_error *error)
{
    char folder[SNAPSHOT_FOLDER_NAME_SIZE];
    char removed[SNAPSHOT_FOLDER_NAME_SIZE];
    AUTO_CLOSE int store = snapshots_open(error);
    int status = store < 0 ? store : find(store, reference, folder, error);
    if (status < 0)
        return status;
    text_print(removed, sizeof(removed), SNAPSHOT_PENDING "/%.*s.removed", ID_LENGTH, folder);
    if (renameat(store, folder, store, removed) == 0)
        return fsync(store) < 0 ? state_folder_fail(error, "remove the snapshot") : 0;
    if (errno == ENOENT)
        return fail(error, CORDON_ERROR_NOT_FOUND, "snapshot %.*s has just been removed", ID_LENGTH, folder);
    return state_folder_fail(error, "remove the snapshot");
}
