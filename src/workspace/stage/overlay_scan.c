#include "workspace/stage/overlay_scan.h"

#include "base/scope.h"
#include "os/descriptors.h"
#include "os/overlay.h"
#include "protocol/file_api.h"
#include "workspace/stage/contents.h"
#include "workspace/stage/git_index.h"
#include "workspace/stage/origins.h"
#include "workspace/stage/walk.h"

#include <fcntl.h>

/* The host's side of the folder being walked. */
struct level {
    int host;             /* -1 where it has none */
    bool opaque;          /* here or above */
    bool host_lost_names; /* the nearest folder that the host has may have had an entry removed */
    bool is_new;          /* the host had no such folder when the sandbox made it */
    const struct changes *origins;
    const struct stage_picture *picture; /* what the overlay lies on, if that is not the host's folder */
};

static bool is_younger(const struct walk *walk, struct timespec time)
{
    return file_time_compare(time, walk->stage->created) > 0;
}

static int add(struct walk *walk, struct change *change)
{
    /* A folder's change time moves with its contents, which have their own entries. */
    bool judged_by_contents = S_ISDIR(change->base.mode) && !S_ISDIR(change->staged.mode);
    if (change->base.mode && !judged_by_contents && is_younger(walk, change->base.changed))
        change->seen_conflict = CONFLICT_CHANGED;
    return changes_add(walk->found, change, walk->error);
}

/* Walks the host's side of what the stage has removed. The context, if any, is an opaque folder that may replace it. */
static int visit_removed(struct walk *walk, int dir, const char *name, const struct file_state *state, void *context)
{
    const int *upper = context;
    struct file_state staged = { 0 };
    if (upper && file_state_at(*upper, name, &staged) < 0)
        return files_fail(walk->error, "look at", walk->path);
    if (staged.mode)
        return 0;
    struct change change = walk_change(walk);
    change.base = *state;
    change.too_deep = S_ISDIR(state->mode) && walk_is_too_deep(walk->path);
    int status = add(walk, &change);
    if (status < 0 || !S_ISDIR(state->mode) || change.too_deep || faccessat(dir, name, R_OK | X_OK, AT_EACCESS) < 0)
        return status;
    return walk_folder(walk, dir, name, NULL);
}

static int walk_removed(struct walk *walk, int dir, const char *name, int *upper)
{
    if (faccessat(dir, name, R_OK | X_OK, AT_EACCESS) < 0)
        return 0; /* the review then finds that it cannot vouch for the folder's contents */
    walk_visitor *visit = walk->visit;
    bool may_unlock = walk->may_unlock;
    walk->visit = visit_removed;
    walk->may_unlock = false;
    int status = walk_folder(walk, dir, name, upper);
    walk->visit = visit;
    walk->may_unlock = may_unlock;
    return status;
}

static int enter(struct walk *walk, int dir, const char *name, const struct change *change, const struct level *outer)
{
    bool on_host = S_ISDIR(change->base.mode);
    AUTO_CLOSE int host = on_host ? open_path_only(outer->host, name, O_DIRECTORY | O_NOFOLLOW) : -1;
    if (on_host && host < 0)
        return errno == ENOENT ? 0 : files_fail(walk->error, "open", walk->path);
    const struct change *origin = changes_find(outer->origins, change->root, change->path);
    struct level level = {
        .host = host,
        .is_new = origin ? !origin->base.inode : outer->is_new,
        .origins = outer->origins,
        .picture = outer->picture,
        .opaque = outer->opaque || overlay_is_opaque(dir, name, change->staged.mode),
        .host_lost_names = on_host ? is_younger(walk, change->base.modified) : outer->host_lost_names,
    };
    int status = walk_folder(walk, dir, name, &level);
    if (status < 0 || !level.opaque || !on_host)
        return status;
    AUTO_CLOSE int upper = open_folder(dir, name);
    if (upper < 0)
        return errno == ENOENT ? 0 : files_fail(walk->error, "open", walk->path);
    return walk_removed(walk, host, ".", &upper);
}

/* Whether the host has since removed or replaced what the sandbox wrote over. */
static enum conflict origin_conflict(const struct change *change, const struct level *level)
{
    const struct change *origin = changes_find(level->origins, change->root, change->path);
    enum conflict shown = level->picture ? stage_picture_conflict(level->picture, change) : CONFLICT_NONE;
    if (shown || (level->picture && !origin))
        return shown;
    if (change->base.mode)
        return origin && origin->base.inode && origin->base.inode != change->base.inode && !S_ISDIR(change->base.mode)
                   ? CONFLICT_CHANGED
                   : CONFLICT_NONE;
    bool was_there = origin ? origin->base.inode != 0 : level->host >= 0 && level->host_lost_names && !level->is_new;
    return was_there ? CONFLICT_DELETED : CONFLICT_NONE;
}

static int visit_upper(struct walk *walk, int dir, const char *name, const struct file_state *state, void *context)
{
    const struct level *level = context;
    struct change change = walk_change(walk);
    if (level->host >= 0 && file_state_at(level->host, name, &change.base) < 0 && errno != EACCES)
        return files_fail(walk->error, "look at", walk->path);
    if (!overlay_is_whiteout(dir, name, state->mode))
        change.staged = *state;
    change.too_deep = (S_ISDIR(change.staged.mode) || S_ISDIR(change.base.mode)) && walk_is_too_deep(walk->path);
    change.seen_conflict = origin_conflict(&change, level);
    change.folder_changed = !change.base.mode && change.staged.mode && level->host_lost_names;
    /* It was copied up from somewhere, and the host has nothing here: the host deleted it, or the sandbox moved it. */
    if (change.folder_changed && !level->opaque && !level->picture && overlay_was_copied_up(dir, name, state->mode))
        change.seen_conflict = CONFLICT_DELETED;
    change.xattrs_changed = contents_xattrs_differ(walk->stage, &change);
    change.unchanged = contents_match_host(walk->stage, &change, &change.base);
    int status = change.unchanged && !change_may_be_linked(&change) ? 0 : add(walk, &change);
    if (status < 0 || change.too_deep)
        return status;
    if (S_ISDIR(change.staged.mode))
        return enter(walk, dir, name, &change, level);
    return S_ISDIR(change.base.mode) ? walk_removed(walk, level->host, name, NULL) : 0;
}

static int compare_times(const void *a, const void *b)
{
    return file_time_compare(*(const struct timespec *)a, *(const struct timespec *)b);
}

/* A move keeps the file's time, which shows where it came from. */
static int clear_conflicts_of_moves(struct changes *found, cordon_error *error)
{
    AUTO_FREE struct timespec *times = calloc(found->count + 1, sizeof(*times));
    size_t count = 0;
    if (!times)
        return fail_memory(error);
    for (size_t i = 0; i < found->count; i++)
        if (S_ISREG(found->items[i].base.mode))
            times[count++] = found->items[i].base.modified;
    qsort(times, count, sizeof(*times), compare_times);
    for (size_t i = 0; i < found->count; i++) {
        struct change *change = &found->items[i];
        if (change->seen_conflict == CONFLICT_DELETED && S_ISREG(change->staged.mode) &&
            bsearch(&change->staged.modified, times, count, sizeof(*times), compare_times))
            change->seen_conflict = CONFLICT_NONE;
    }
    return 0;
}

/* The overlay goes on showing a file that it has looked up, so the sandbox can still replace one that the host has
 * deleted, and then the log calls it new. Git's index knows of most such files. */
static int mark_tracked_as_deleted(const struct stage *stage, struct changes *found, cordon_error *error)
{
    AUTO(strings_free) struct strings tracked = { 0 };
    bool any_folder_changed = false;
    for (size_t i = 0; i < found->count; i++)
        any_folder_changed |= found->items[i].folder_changed;
    if (!any_folder_changed)
        return 0;
    git_index_list(stage->first_index, &tracked);
    changes_sort(found);
    for (size_t i = 0; i < tracked.count; i++) {
        struct change *change = changes_find(found, 0, tracked.items[i]);
        if (change && change->folder_changed)
            change->seen_conflict = CONFLICT_DELETED;
    }
    return tracked.failed ? fail_memory(error) : 0;
}

int overlay_scan(const struct stage *stage, const struct stage_picture *picture, bool idle, struct changes *found,
                 cordon_error *error)
{
    AUTO_CHANGES origins = { 0 };
    int status = origins_load(stage, &origins, error);
    for (size_t root = 0; status == 0 && root < stage->root_count; root++) {
        struct walk walk = { visit_upper, stage, (uint8_t)root, idle, found, .error = error };
        struct file_state top;
        if (file_state_at(stage->roots[root].host, ".", &top) < 0)
            return files_fail(error, "look at", stage->roots[root].path);
        struct level level = { .host = stage->roots[root].host,
                               .host_lost_names = is_younger(&walk, top.modified),
                               .origins = &origins,
                               .picture = picture };
        status = walk_folder(&walk, stage->dir, stage->roots[root].staged_name, &level);
    }
    for (size_t i = 0; picture && i < found->count; i++)
        found->items[i].placeholder = stage_picture_has_placeholder(picture, &found->items[i]);
    if (status < 0 || (status = clear_conflicts_of_moves(found, error)) < 0)
        return status;
    return mark_tracked_as_deleted(stage, found, error);
}
