#include "workspace/stage/review.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "protocol/file_api.h"
#include "workspace/stage/busy.h"
#include "workspace/stage/layers.h"
#include "workspace/stage/walk.h"

#include <fcntl.h>
#include <string.h>

enum { OBJECT_NAME_MIN_DIGITS = 38 };

/* Notes what the host's index listed at the start, where that can still be known. */
static void note_index(const struct stage *stage, struct change *change)
{
    struct facts host;
    if (stage->first_index >= 0 && change->root == stage->first_index_root &&
        strcmp(change->path, stage->first_index_path) == 0) {
        change->has_index_digest = git_index_digest_of(stage->first_index, change->index_digest);
    } else if (!change->seen_conflict && facts_beneath(stage->roots[change->root].host, change->path, &host) > 0 &&
               facts_untouched(&change->base, &host)) {
        AUTO_CLOSE int fd = change_open_host(stage, change);
        change->has_index_digest = git_index_digest_of(fd, change->index_digest);
    }
    uint8_t digest[SHA256_BYTES];
    AUTO_CLOSE int staged = change->has_index_digest ? change_open_staged(stage, change) : -1;
    change->marked = git_index_digest_of(staged, digest) && memcmp(digest, change->index_digest, SHA256_BYTES) == 0;
}

static int scan(const struct stage *stage, bool idle, struct changes *changes, cordon_error *error)
{
    int status = (stage->kind == KIND_OVERLAY ? overlay_scan : copy_scan)(stage, idle, changes, error);
    if (status < 0)
        return status;
    changes_sort(changes);
    changes_drop_repeats(changes); /* a folder that is written to while it is listed can give a name twice */
    if ((status = changes_settle_links(changes, error)) < 0)
        return status;
    for (size_t i = 0; i < changes->count; i++) {
        struct change *change = &changes->items[i];
        if (is_git_index(change) && S_ISREG(change->base.mode) && S_ISREG(change->staged.mode))
            note_index(stage, change);
    }
    changes_drop_marked(changes);
    return 0;
}

int stage_changes(struct stage *stage, bool idle, struct changes *changes, cordon_error *error)
{
    int status = changes_load(stage, STAGE_CHANGES, changes, error);
    if (status != -CORDON_ERROR_NOT_FOUND && status != -CORDON_ERROR_PROTOCOL)
        return status;
    changes_free(changes);
    status = scan(stage, idle, changes, error);
    if (status == 0 && idle)
        stage_seal(stage, changes);
    return status;
}

bool is_git_object(const struct change *change)
{
    const char *name = path_name(change->path);
    const char *packed = text_after(name, "pack-");
    return change->in_git && strstr(change->path, "objects/") &&
           strspn(packed ? packed : name, "0123456789abcdef") >= OBJECT_NAME_MIN_DIGITS;
}

static bool index_lists_the_same(const struct stage *stage, const struct change *change)
{
    uint8_t digest[SHA256_BYTES];
    AUTO_CLOSE int fd = change->has_index_digest ? change_open_host(stage, change) : -1;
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
    AUTO_CLOSEDIR DIR *listing = change_locate_host(stage, &folder, &at) < 0 ? NULL : listing_open(at.dir, at.name);
    changes->items[index].left_out = !listing;
    for (struct dirent *entry; listing && (entry = listing_next(listing));) {
        char path[PATH_MAX];
        struct change unknown = { .path = path, .root = folder.root, .conflict = CONFLICT_CREATED };
        if (!path_join(path, folder.path, entry->d_name) || facts_at(dirfd(listing), entry->d_name, &unknown.host) < 0)
            changes->items[index].left_out = true;
        if (!unknown.host.mode || changes_find(&(struct changes){ changes->items, known }, folder.root, path))
            continue;
        unknown.left_out = cannot_be_copied(dirfd(listing), entry->d_name, unknown.host.mode);
        unknown.too_deep = S_ISDIR(unknown.host.mode) && path_is_too_deep(path);
        unknown.unsealed = folder.unsealed;
        if (!folder.conflict && !unknown.left_out && !change_is_protected(stage, &unknown))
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
        if (removes_folder(change) && !change->left_out && !change->too_deep && !change_is_protected(stage, change))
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
    if (!facts_untouched(&change->base, &change->host) || change->seen_conflict) {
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
        int has_parent = facts_beneath(stage->roots[change->root].host, change->path, &change->host);
        if (has_parent < 0)
            return files_fail(error, "look at", change->path);
        change->conflict = find_conflict(stage, changes, change, has_parent);
        /* The host may have come to the same result, as by applying the diff. */
        change->marked = !facts_untouched(&change->base, &change->host) && change_is_void(stage, change, &change->host);
    }
    changes_drop_marked(changes);
    return 0;
}

/* Git touches an object that it was about to write again, and packs them at will. Neither is a conflict. */
static void settle_objects(struct changes *changes)
{
    for (size_t i = 0; i < changes->count; i++) {
        struct change *change = &changes->items[i];
        if (!change->conflict || !is_git_object(change))
            continue;
        change->marked = S_ISREG(change->host.mode) && S_ISREG(change->staged.mode);
        if (!change->staged.mode && change->base.mode && facts_alike(&change->base, &change->host))
            change->conflict = CONFLICT_NONE;
    }
    changes_drop_marked(changes);
}

/* Reasons not to replace something that the host has not changed. */
static void find_hazards(const struct stage *stage, struct changes *changes)
{
    AUTO_WRITERS writers = { 0 };
    for (struct change *change = changes->items; change < changes->items + changes->count; change++) {
        if (change->hold)
            continue;
        if (S_ISREG(change->host.mode) && host_file_is_busy(stage, change, &writers))
            change->conflict = CONFLICT_IN_USE;
        else if (change->unsealed && !change->conflict && (change->host.mode || change->in_git))
            change->conflict = CONFLICT_UNSEALED;
    }
}

int changes_review(const struct stage *stage, struct changes *changes, cordon_error *error)
{
    int status = compare_with_host(stage, changes, error);
    if (status < 0 || (status = add_unknown(stage, changes, error)) < 0 ||
        (status = changes_hold(stage, changes, error)) < 0)
        return status;
    settle_objects(changes);
    find_hazards(stage, changes);
    return 0;
}
