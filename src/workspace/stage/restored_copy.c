#include "workspace/stage/restored_copy.h"

#include "base/path.h"
#include "base/scope.h"
#include "os/file_copy.h"
#include "os/locate.h"
#include "store/snapshot/description.h"
#include "workspace/snapshot/layer_copy.h"
#include "workspace/stage/copy_layer.h"
#include "workspace/stage/folder.h"
#include "workspace/stage/walk.h"

#include <fcntl.h>

/* A manifest is replaced, and never written in place. */
static int share_manifest(int from_dir, int to_dir)
{
    if (linkat(from_dir, COPY_MANIFEST, to_dir, COPY_MANIFEST, 0) == 0)
        return 0;
    AUTO_CLOSE int from = open_regular(from_dir, COPY_MANIFEST);
    AUTO_CLOSE int to = from < 0 ? -1 : openat(to_dir, COPY_MANIFEST, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return to < 0 ? -1 : file_copy_contents(from, to, NULL);
}

int restored_copy_save(int stage_dir, int files)
{
    return share_manifest(stage_dir, files);
}

/* What is hidden is not in the snapshot, and a provider needs a place to mount over. */
static int add_placeholders(const struct stage *stage, size_t root)
{
    for (size_t i = 0; i < stage->hidden.count; i++) {
        const char *relative = path_relative(stage->hidden.items[i], stage->roots[root].path);
        const struct change named = { (char *)relative, .root = (uint8_t)root };
        AUTO_LOCATION at = NO_LOCATION;
        struct file_state host;
        if (!relative || !relative[0] || file_state_beneath(stage->roots[root].host, relative, &host) <= 0 ||
            !(S_ISDIR(host.mode) || S_ISREG(host.mode)) || change_locate_staged(stage->roots, &named, &at) < 0)
            continue;
        int made =
            S_ISDIR(host.mode) ? mkdirat(at.dir, at.name, S_IRWXU) : mknodat(at.dir, at.name, S_IFREG | S_IRUSR, 0);
        if (made < 0 && errno != EEXIST && errno != EACCES)
            return -1;
    }
    return 0;
}

static int copy_root(const struct stage *stage, size_t root, const struct snapshot *snapshot, cordon_error *error)
{
    const struct snapshot_part *part = snapshot_find_part(snapshot, stage->roots[root].path, PART_HOST_FOLDER);
    AUTO_CLOSE int layer = open_folder(stage->dir, stage_layer_path(root, "").text);
    struct file_state top;
    if (!part)
        return description_fail_damaged(snapshot, "it has no files for the workspace", error);
    int status =
        layer < 0 ? state_folder_fail(error, "make the stage") : layer_copy(snapshot, part, layer, STAGE_TREE, error);
    if (status == 0 && (add_placeholders(stage, root) < 0 || file_state_at(stage->roots[root].host, ".", &top) < 0 ||
                        fchmodat(layer, STAGE_TREE, file_mode_to_commit(top.mode) & ALLPERMS, 0) < 0))
        return state_folder_fail(error, "make the stage");
    return status;
}

/* The snapshot is of the host's folder itself. Where the host has moved on since, the copy's own state stands for what
 * it had, and no file of the host's can match that. */
static int visit_copy(struct walk *walk, int dir, const char *name, const struct file_state *state, void *context)
{
    const struct stage *stage = walk->stage;
    struct change entry = walk_change(walk);
    struct file_state host;
    entry.base = entry.staged = *state;
    entry.placeholder = !stage_includes(stage, walk->root, walk->path);
    if (file_state_beneath(stage->roots[walk->root].host, walk->path, &host) > 0 && host.mode &&
        (entry.placeholder || (file_state_alike(&host, state) && file_time_compare(host.changed, stage->created) <= 0)))
        entry.base = host;
    int status = changes_add(walk->found, &entry, walk->error);
    bool is_entered = S_ISDIR(state->mode) && !entry.placeholder && !walk_is_too_deep(walk->path) &&
                      faccessat(dir, name, R_OK | X_OK, AT_EACCESS) == 0;
    return status == 0 && is_entered ? walk_folder(walk, dir, name, context) : status;
}

static int list_copy(const struct stage *stage, struct changes *manifest, cordon_error *error)
{
    int status = 0;
    for (size_t root = 0; status == 0 && root < stage->root_count; root++) {
        struct walk walk = { visit_copy, stage, (uint8_t)root, .found = manifest, .error = error };
        status = walk_folder(&walk, stage->dir, stage_layer_path(root, STAGE_TREE).text, NULL);
    }
    changes_sort(manifest);
    return status;
}

/* The entries describe another copy, and so their files are told apart from the host's by their contents. */
static int adapt_manifest(const struct stage *stage, struct changes *manifest, cordon_error *error)
{
    int status = stage_load_list(stage, COPY_MANIFEST, manifest, error);
    for (struct change *entry = manifest->items; status == 0 && entry < manifest->items + manifest->count; entry++) {
        AUTO_LOCATION at = NO_LOCATION;
        entry->staged = (struct file_state){ 0 };
        entry->xattrs_copied = false;
        if (entry->placeholder && change_locate_staged(stage->roots, entry, &at) == 0)
            file_state_at(at.dir, at.name, &entry->staged);
    }
    return status;
}

int restored_copy_make(struct stage *stage, const struct snapshot *snapshot, cordon_error *error)
{
    AUTO_CHANGES manifest = { 0 };
    bool had_stage = snapshot->files >= 0 && faccessat(snapshot->files, COPY_MANIFEST, F_OK, 0) == 0;
    stage->created = snapshot->host_as_of;
    close_fd(&stage->first_index); /* today's, which the sandbox has never seen */
    if (had_stage && share_manifest(snapshot->files, stage->dir) < 0)
        return state_folder_fail(error, "make the stage");
    if (stage->kind == STAGE_KIND_TRANSFERRED)
        return had_stage ? 0 : description_fail_damaged(snapshot, "it has no list of the workspace's files", error);
    int status = 0;
    for (size_t root = 0; status == 0 && root < stage->root_count; root++)
        status = copy_root(stage, root, snapshot, error);
    if (status < 0 || (status = (had_stage ? adapt_manifest : list_copy)(stage, &manifest, error)) < 0)
        return status;
    copy_layer_await_clock_tick(stage);
    return stage_save_list(stage, COPY_MANIFEST, &manifest, false, error);
}
