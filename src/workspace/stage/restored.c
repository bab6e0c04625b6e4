#include "workspace/stage/restored.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/file_copy.h"
#include "os/filesystem.h"
#include "store/snapshot/description.h"
#include "store/snapshot/layers.h"
#include "workspace/snapshot/layer_stack.h"
#include "workspace/snapshot/layer_task.h"
#include "workspace/stage/origins.h"

#include <fcntl.h>
#include <string.h>

#define FLUSHED "flushed" /* the tree was on the disk when its sandbox ended */

struct stage_picture {
    struct layer_stack roots[STAGE_MAX_ROOTS];
};

int stage_save_origins(const struct stage *stage, const struct snapshot *snapshot)
{
    AUTO_CLOSE int log = open_regular(stage->dir, STAGE_ORIGINS);
    if (log < 0)
        return errno == ENOENT ? 0 : -1;
    AUTO_CLOSE int copy = openat(snapshot->folder, STAGE_ORIGINS, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return copy < 0 || file_copy_contents(log, copy, NULL) < 0 ? -1 : fsync(copy);
}

static bool is_root(const struct stage *stage, const char *path)
{
    for (size_t i = 0; i < stage->root_count; i++)
        if (text_equal(stage->roots[i].path, path))
            return true;
    return false;
}

int stage_restore(struct stage *stage, const struct snapshot *snapshot, cordon_error *error)
{
    struct snapshot_part parts[2 * STAGE_MAX_ROOTS];
    struct snapshot kept = { .provider = snapshot->provider, .parts = parts };
    memcpy(kept.id, stage->id, sizeof(kept.id));
    stage->created = snapshot->host_as_of;
    for (size_t i = 0; i < snapshot->part_count && kept.part_count < COUNT_OF(parts); i++) {
        if (!is_root(stage, snapshot->parts[i].path))
            continue;
        parts[kept.part_count++] = snapshot->parts[i];
        if (layers_note_use(stage->dir, &snapshot->parts[i]) < 0)
            return state_folder_fail(error, "make the stage");
    }
    if (description_write(stage->dir, &kept, false) < 0 ||
        (linkat(snapshot->folder, STAGE_ORIGINS, stage->dir, STAGE_ORIGINS, 0) < 0 && errno != ENOENT))
        return state_folder_fail(error, "make the stage");
    return 0;
}

bool stage_is_restored(const struct stage *stage)
{
    return faccessat(stage->dir, SNAPSHOT_DESCRIPTION, F_OK, 0) == 0 || errno != ENOENT;
}

static struct snapshot *read_kept(const struct stage *stage, cordon_error *error)
{
    AUTO_SNAPSHOT *kept = snapshot_new(error);
    if (!kept)
        return NULL;
    memcpy(kept->id, stage->id, sizeof(kept->id));
    int status = description_read(stage->dir, kept, error);
    if (status == -CORDON_ERROR_PROTOCOL)
        error_set(error, CORDON_ERROR_PROTOCOL, "the stage's own files are damaged");
    return status < 0 ? NULL : take_pointer(&kept);
}

bool stage_put_off_merge(const struct stage *stage)
{
    AUTO_SNAPSHOT *kept = stage_is_restored(stage) ? read_kept(stage, NULL) : NULL;
    bool has_any = false;
    for (size_t i = 0; kept && i < kept->part_count; i++)
        has_any |= kept->parts[i].kind == PART_WRITTEN && kept->parts[i].layer_count;
    if (has_any && filesystem_sync(stage->dir) == 0)
        file_replace(stage->dir, FLUSHED, "", 0, 0600);
    return has_any;
}

/* Root's layers belong to its sandbox's user, and its stage to the folder's owner. */
static int choose_owners(int layers, int tree, struct layer_task *task)
{
    struct stat stored;
    struct stat staged;
    AUTO_CLOSE int layer = layers_open_tree(layers, task->beneath.layers[0].id);
    if (layer < 0 || fstat(layer, &stored) < 0 || fstat(tree, &staged) < 0)
        return -1;
    if (stored.st_uid != geteuid()) {
        task->from = (struct file_owner){ stored.st_uid, stored.st_gid };
        task->to = (struct file_owner){ staged.st_uid, staged.st_gid };
    }
    return 0;
}

static int write_merged(const struct stage *stage, size_t root, int layers, struct layer_task *task, const char *name,
                        cordon_error *error)
{
    AUTO(message_close_fds) struct message message = { .type = LAYER_WRITE };
    AUTO(buffer_free) struct buffer body = { 0 };
    struct stage_path target = stage_layer_path(root, name);
    AUTO_CLOSE int tree = open_folder(stage->dir, stage_layer_path(root, STAGE_TREE).text);
    AUTO_CLOSE int folder = tree < 0 || choose_owners(layers, tree, task) < 0 ||
                                    remove_tree(stage->dir, target.text) < 0 ||
                                    mkdirat(stage->dir, target.text, 0700) < 0
                                ? -1
                                : open_folder(stage->dir, target.text);
    if (folder < 0)
        return state_folder_fail(error, "gather what the snapshot had staged");
    message_add_fd(&message, take_fd(&tree));
    message_add_fd(&message, take_fd(&folder));
    layer_task_put(&body, task);
    return layer_helper_ask_once(layers, &message, &body, error);
}

/* The tree of a sandbox that still runs is mounted, and so stays. Merging a merged tree again changes nothing, so a
 * kill may come at any point. The keeper does not hold the stage's lock, and so has a folder of its own. */
static int merge(struct stage *stage, size_t root, int layers, const struct snapshot_part *staged, bool idle,
                 cordon_error *error)
{
    struct layer_task task = { staged->path, .beneath = *staged, .is_upper_layer = true, .is_hosts = !idle };
    struct change_root *pointed = &stage->roots[root];
    const char *name = stage->written_here ? "digest" : "merged";
    char merged[sizeof(pointed->staged_name)];
    text_print(merged, sizeof(merged), "%s/" LAYER_TREE, stage_layer_path(root, name).text);
    int status = write_merged(stage, root, layers, &task, name, error);
    if (status == 0 && !idle)
        memcpy(pointed->staged_name, merged, sizeof(merged));
    if (status < 0 || !idle)
        return status;
    if (filesystem_sync(stage->dir) < 0 ||
        filesystem_exchange(stage->dir, merged, stage->dir, stage_layer_path(root, STAGE_TREE).text) < 0 ||
        filesystem_sync(stage->dir) < 0)
        return state_folder_fail(error, "gather what the snapshot had staged");
    remove_tree(stage->dir, stage_layer_path(root, name).text);
    return 0;
}

/* The index that the sandbox began with is the snapshot's. */
static void find_first_index(struct stage *stage, const struct stage_picture *picture)
{
    struct stat status;
    close_fd(&stage->first_index);
    AUTO_CLOSE int folder = stage->first_index_path ? layer_stack_locate(&picture->roots[stage->first_index_root],
                                                                         stage->first_index_path, &status)
                                                    : -1;
    if (folder >= 0)
        stage->first_index = open_regular(folder, path_name(stage->first_index_path));
}

static int open_root(struct stage *stage, size_t root, const struct snapshot *kept, bool idle,
                     struct stage_picture *picture, cordon_error *error)
{
    const struct snapshot_part *host = snapshot_find_part(kept, stage->roots[root].path, PART_HOST_FOLDER);
    const struct snapshot_part *staged = snapshot_find_part(kept, stage->roots[root].path, PART_WRITTEN);
    AUTO_CLOSE int layers = open_folder(stage->stages, "../" SNAPSHOTS_FOLDER "/" SNAPSHOT_LAYERS);
    if (layers < 0 ||
        (host && layer_stack_add_layers(&picture->roots[root], layers, host->layers, host->layer_count) < 0))
        return fail_errno(error, "open the snapshot's files beneath stage %s", stage->id);
    return staged && staged->layer_count ? merge(stage, root, layers, staged, idle, error) : 0;
}

int stage_picture_open(struct stage *stage, bool idle, struct stage_picture **picture, cordon_error *error)
{
    cordon_error cause = { CORDON_ERROR_SYSTEM, .message = "out of memory" };
    if (!stage_is_restored(stage))
        return 0;
    AUTO_SNAPSHOT *kept = read_kept(stage, &cause);
    if (!kept || !(*picture = calloc(1, sizeof(**picture))))
        return fail(error, cause.code, "%s", cause.message);
    stage_attach_trees(stage);
    int status = 0;
    for (size_t root = 0; status == 0 && root < stage->root_count; root++)
        status = open_root(stage, root, kept, idle, *picture, error);
    stage->written_here |= faccessat(stage->dir, FLUSHED, F_OK, 0) == 0;
    stage_name_first_index(stage);
    find_first_index(stage, *picture);
    return status;
}

void stage_picture_close(struct stage_picture **picture)
{
    for (size_t root = 0; *picture && root < STAGE_MAX_ROOTS; root++)
        layer_stack_close(&(*picture)->roots[root]);
    free(take_pointer(picture));
}

/* A file that the host has moved into place keeps its time of change, if it came with its folder. */
enum conflict stage_picture_conflict(const struct stage_picture *picture, const struct change *change)
{
    struct stat shown;
    AUTO_CLOSE int folder = layer_stack_locate(&picture->roots[change->root], change->path, &shown);
    bool is_known = folder >= 0 || errno == ENOENT;
    if (!change->base.mode)
        return folder >= 0 || !is_known ? CONFLICT_DELETED : CONFLICT_NONE;
    if (!is_known || S_ISDIR(change->base.mode))
        return CONFLICT_NONE;
    return folder < 0 || file_time_compare(shown.st_mtim, change->base.modified) != 0 ? CONFLICT_CHANGED
                                                                                      : CONFLICT_NONE;
}

bool stage_picture_has_placeholder(const struct stage_picture *picture, const struct change *change)
{
    struct stat shown;
    if (!S_ISREG(change->base.mode) || !change->base.size_bytes)
        return false;
    AUTO_CLOSE int folder = layer_stack_locate(&picture->roots[change->root], change->path, &shown);
    return folder >= 0 && shown.st_mode == S_IFREG && shown.st_size == 0;
}
