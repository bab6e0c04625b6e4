#include "workspace/stage/copy_scan.h"

#include "base/scope.h"
#include "workspace/stage/contents.h"
#include "workspace/stage/copy_layer.h"
#include "workspace/stage/folder.h"
#include "workspace/stage/walk.h"

#include <fcntl.h>

/* By its change time alone, since a power cut can take the contents of a copy that nobody has touched. */
static bool is_as_copied(const struct file_state *copied, const struct file_state *now)
{
    return now->inode == copied->inode && now->mode == copied->mode &&
           file_time_compare(now->changed, copied->changed) == 0;
}

/* A folder's own times say nothing, so a difference in its attributes may also be the host's doing. */
static void note_xattrs(const struct stage *stage, struct change *change)
{
    struct file_state host;
    change->xattrs_changed = contents_xattrs_differ(stage, change);
    if (change->xattrs_changed && file_state_beneath(stage->roots[change->root].host, change->path, &host) > 0 &&
        file_time_compare(host.changed, change->base.changed) != 0)
        change->seen_conflict = CONFLICT_CHANGED;
}

static bool is_unchanged(const struct stage *stage, const struct change *change)
{
    struct file_state host;
    if (S_ISDIR(change->base.mode) || (file_state_beneath(stage->roots[change->root].host, change->path, &host) > 0 &&
                                       file_state_untouched(&change->base, &host)))
        return contents_match_host(stage, change, &change->base);
    /* The host has moved on, so there are no old contents to compare with. */
    return file_state_alike(&change->base, &change->staged) && !change->xattrs_changed;
}

struct manifest {
    struct changes entries, placeholders;
};

/* One that has moved with its folder is no file of the sandbox's. */
static bool is_placeholder(const struct manifest *manifest, const struct file_state *state)
{
    for (size_t i = 0; i < manifest->placeholders.count; i++)
        if (is_as_copied(&manifest->placeholders.items[i].staged, state))
            return true;
    return false;
}

/* Returns whether it belongs among the changes. */
static bool compare_with_entry(const struct stage *stage, struct change *change, const struct change *entry)
{
    change->base = entry->base;
    /* A transferred folder loses its setgid bit on the way, which is no change of the sandbox's. */
    if (stage->kind == STAGE_KIND_TRANSFERRED && S_ISDIR(change->staged.mode) && S_ISDIR(entry->base.mode))
        change->staged.mode |= entry->base.mode & S_ISGID;
    if (change->too_deep || is_as_copied(&entry->staged, &change->staged))
        return change->too_deep;
    if (entry->xattrs_copied)
        note_xattrs(stage, change);
    change->unchanged = is_unchanged(stage, change);
    return !change->unchanged || change_may_be_linked(change);
}

static int visit_copy(struct walk *walk, int dir, const char *name, const struct file_state *state, void *context)
{
    struct manifest *manifest = context;
    struct change *entry = changes_find(&manifest->entries, walk->root, walk->path);
    struct change change = walk_change(walk);
    change.staged = *state;
    change.too_deep = S_ISDIR(state->mode) && walk_is_too_deep(walk->path);
    if (!(entry && entry->placeholder) && is_placeholder(manifest, state))
        return 0;
    if (entry)
        entry->marked = true;
    bool listed = !entry || compare_with_entry(walk->stage, &change, entry);
    int status = listed ? changes_add(walk->found, &change, walk->error) : 0;
    return status == 0 && S_ISDIR(state->mode) && !change.too_deep ? walk_folder(walk, dir, name, context) : status;
}

static int load_manifest(const struct stage *stage, struct manifest *manifest, cordon_error *error)
{
    int status = stage_load_list(stage, COPY_MANIFEST, &manifest->entries, error);
    for (size_t i = 0; status == 0 && i < manifest->entries.count; i++)
        if (manifest->entries.items[i].placeholder)
            status = changes_add(&manifest->placeholders, &manifest->entries.items[i], error);
    return status;
}

static void manifest_free(struct manifest *manifest)
{
    changes_free(&manifest->entries);
    changes_free(&manifest->placeholders);
}

int copy_scan(const struct stage *stage, bool idle, struct changes *found, cordon_error *error)
{
    AUTO(manifest_free) struct manifest manifest = { 0 };
    bool present[STAGE_MAX_ROOTS] = { false };
    int status = load_manifest(stage, &manifest, error);
    for (size_t root = 0; status == 0 && root < stage->root_count; root++) {
        struct walk walk = { visit_copy, stage, (uint8_t)root, idle, found, .error = error };
        present[root] = faccessat(stage->dir, stage_layer_path(root, STAGE_TREE).text, F_OK, 0) == 0;
        status = walk_folder(&walk, stage->dir, stage_layer_path(root, STAGE_TREE).text, &manifest);
    }
    for (size_t i = 0; status == 0 && i < manifest.entries.count; i++) {
        const struct change *entry = &manifest.entries.items[i];
        if (!entry->marked && present[entry->root])
            status = changes_add(found, &(struct change){ entry->path, entry->root, .base = entry->base }, error);
    }
    return status;
}
