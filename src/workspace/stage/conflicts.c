#include "workspace/stage/conflicts.h"

#include "base/path.h"
#include "base/scope.h"
#include "os/file.h"
#include "protocol/file_api.h"
#include "workspace/stage/contents.h"
#include "workspace/stage/git_index.h"
#include "workspace/stage/held_changes.h"
#include "workspace/stage/walk.h"

#include <fcntl.h>
#include <string.h>

static bool index_lists_the_same(const struct stage *stage, const struct change *change)
{
    uint8_t digest[SHA256_BYTES];
    AUTO_CLOSE int fd = change->has_index_digest ? change_open_host(stage->roots, change) : -1;
    return git_index_digest_of(fd, digest) && memcmp(digest, change->index_digest, SHA256_BYTES) == 0;
}

static bool removes_folder(const struct change *change)
{
    return S_ISDIR(change->host.mode) && !S_ISDIR(change->staged.mode);
}

/* What no copy of the workspace would have held. */
static bool cannot_be_copied(int dir, const char *name, mode_t mode)
{
    if (!S_ISREG(mode) && !S_ISDIR(mode))
        return !S_ISLNK(mode);
    return faccessat(dir, name, S_ISDIR(mode) ? R_OK | X_OK : R_OK, AT_EACCESS) < 0;
}

/* Adds what the host has in a folder that the stage removes, and the stage does not know of, so that nothing goes that
 * the diff has not listed. The first `known` changes are sorted. */
static int add_unknown_entries(const struct stage *stage, struct changes *changes, size_t known, size_t index,
                               cordon_error *error)
{
    const struct change folder = changes->items[index];
    AUTO_LOCATION at = NO_LOCATION;
    AUTO_CLOSEDIR DIR *listing =
        change_locate_host(stage->roots, &folder, &at) < 0 ? NULL : listing_open(at.dir, at.name);
    changes->items[index].left_out = !listing;
    for (struct dirent *entry; listing && (entry = listing_next(listing));) {
        char path[PATH_MAX];
        struct change unknown = { .path = path, .root = folder.root, .conflict = CONFLICT_CREATED };
        if (!path_join(path, folder.path, entry->d_name) ||
            file_state_at(dirfd(listing), entry->d_name, &unknown.host) < 0)
            changes->items[index].left_out = true;
        if (!unknown.host.mode || changes_find(&(struct changes){ changes->items, known }, folder.root, path))
            continue;
        unknown.left_out = cannot_be_copied(dirfd(listing), entry->d_name, unknown.host.mode);
        unknown.too_deep = S_ISDIR(unknown.host.mode) && walk_is_too_deep(path);
        unknown.unsealed = folder.unsealed;
        if (!folder.conflict && !unknown.left_out && !held_changes_is_protected(stage, &unknown))
            changes->items[index].conflict = CONFLICT_FILLED;
        int status = changes_add(changes, &unknown, error);
        if (status < 0)
            return status;
    }
    return 0;
}

static int add_unknown(const struct stage *stage, struct changes *changes, cordon_error *error)
{
    size_t known = changes->count;
    int status = 0;
    for (size_t i = 0; status == 0 && i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        if (removes_folder(change) && !change->left_out && !change->too_deep &&
            !held_changes_is_protected(stage, change))
            status = add_unknown_entries(stage, changes, known, i, error);
    }
    if (changes->count > known)
        changes_sort(changes);
    return status;
}

static enum conflict find_conflict(const struct stage *stage, const struct changes *changes,
                                   const struct change *change, bool has_parent)
{
    const struct change *parent = has_parent ? NULL : changes_parent(changes, change);
    if (!has_parent && !(parent && S_ISDIR(parent->staged.mode)))
        return CONFLICT_DELETED;
    if (!file_state_untouched(&change->base, &change->host) || change->seen_conflict) {
        if (index_lists_the_same(stage, change))
            return CONFLICT_NONE;
        if (!change->host.mode)
            return CONFLICT_DELETED;
        return change->base.mode ? CONFLICT_CHANGED : CONFLICT_CREATED;
    }
    return CONFLICT_NONE;
}

static int compare_with_host(const struct stage *stage, struct changes *changes, cordon_error *error)
{
    for (size_t i = 0; i < changes->count; i++) {
        struct change *change = &changes->items[i];
        int has_parent = file_state_beneath(stage->roots[change->root].host, change->path, &change->host);
        if (has_parent < 0)
            return files_fail(error, "look at", change->path);
        change->conflict = find_conflict(stage, changes, change, has_parent);
        /* The host may have come to the same result, as by applying the diff. */
        change->marked =
            !file_state_untouched(&change->base, &change->host) && contents_match_host(stage, change, &change->host);
    }
    changes_drop_marked(changes);
    return 0;
}

/* Git touches an object that it was about to write again, and packs them at will. Neither is a conflict. */
static void drop_object_conflicts(struct changes *changes)
{
    for (size_t i = 0; i < changes->count; i++) {
        struct change *change = &changes->items[i];
        if (!change->conflict || !contents_is_git_object(change))
            continue;
        change->marked = S_ISREG(change->host.mode) && S_ISREG(change->staged.mode);
        if (!change->staged.mode && change->base.mode && file_state_alike(&change->base, &change->host))
            change->conflict = CONFLICT_NONE;
    }
    changes_drop_marked(changes);
}

/* Reasons not to replace something that the host has not changed. */
static void find_other_conflicts(const struct stage *stage, struct changes *changes)
{
    AUTO_FILE_WRITERS writers = { 0 };
    for (struct change *change = changes->items; change < changes->items + changes->count; change++) {
        if (change->hold)
            continue;
        if (S_ISREG(change->host.mode) && change_host_is_in_use(stage->roots, change, &writers))
            change->conflict = CONFLICT_IN_USE;
        else if (change->unsealed && !change->conflict && (change->host.mode || change->in_git))
            change->conflict = CONFLICT_UNSEALED;
    }
}

int changes_review(const struct stage *stage, struct changes *changes, cordon_error *error)
{
    int status = compare_with_host(stage, changes, error);
    if (status < 0 || (status = add_unknown(stage, changes, error)) < 0 ||
        (status = held_changes_find(stage, changes, error)) < 0)
        return status;
    drop_object_conflicts(changes);
    find_other_conflicts(stage, changes);
    return 0;
}
