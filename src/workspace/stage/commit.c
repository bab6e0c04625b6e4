#include "workspace/stage/commit.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "workspace/stage/apply.h"
#include "workspace/stage/conflicts.h"
#include "workspace/stage/contents.h"
#include "workspace/stage/guarded_files.h"
#include "workspace/stage/lock.h"
#include "workspace/stage/moves.h"

#include <fcntl.h>
#include <string.h>

enum { NAMED_CONFLICTS_MAX_BYTES = 1500 };

/* The repository of a linked worktree lies elsewhere, but is the workspace's ".git" all the same. */
static bool in_own_repository(const struct change *change)
{
    return change->root > 0 || path_within(change->path, ".git");
}

static bool is_selected_by(const struct stage *stage, const struct change *change, const char *absolute)
{
    const char *in_workspace = path_relative(absolute, stage->roots[0].path);
    const char *path = path_relative(absolute, stage->roots[change->root].path);
    if (in_own_repository(change) && in_workspace && (!in_workspace[0] || path_within(in_workspace, ".git")))
        return true;
    if (!path)
        return false;
    /* Any path in a git folder takes all of it: a reference without its objects would break the repository. */
    bool same_repository =
        change->in_git && (change->root > 0 || (strncmp(path, change->path, change->git_length) == 0 &&
                                                strchr("/", path[change->git_length])));
    return !path[0] || same_repository || path_within(change->path, path);
}

static int select_path(const struct stage *stage, struct changes *changes, const char *path, cordon_error *error)
{
    char absolute[PATH_MAX];
    bool found = false;
    if (!path[0] || !path_join(absolute, stage->roots[0].path, path))
        return fail(error, CORDON_ERROR_INVALID, "a path to commit is empty or too long");
    path_clean(absolute);
    for (size_t i = 0; i < changes->count; i++) {
        if (is_selected_by(stage, &changes->items[i], absolute))
            found = changes->items[i].marked = true;
    }
    if (!found && strcmp(absolute, stage->roots[0].path) != 0)
        return fail(error, CORDON_ERROR_NOT_FOUND, "nothing was committed: stage %s has no change at '%.1500s'",
                    stage->id, absolute);
    return 0;
}

static int select_changes(const struct stage *stage, struct changes *changes, const char *const *paths,
                          cordon_error *error)
{
    int status = paths && paths[0] ? 0 : select_path(stage, changes, ".", error);
    for (; status == 0 && paths && *paths; paths++)
        status = select_path(stage, changes, *paths, error);
    /* What is new needs the new folders that hold it. */
    for (size_t i = changes->count; i-- > 0;) {
        const struct change *change = &changes->items[i];
        struct change *parent = change->marked && !change->hold ? changes_parent(changes, change) : NULL;
        if (parent && !S_ISDIR(parent->host.mode))
            parent->marked = true;
    }
    return status;
}

static bool is_taken(const struct change *change)
{
    return change->marked && !change->hold;
}

/* The gravest kind comes first, since --force would override it too. */
static int fail_conflicts(unsigned kinds, const char *named, cordon_error *error)
{
    if (kinds & 1U << CONFLICT_IN_USE)
        return fail(error, CORDON_ERROR_CONFLICT,
                    "nothing was committed, because a program on the host has files open for writing or locked, and "
                    "would go on with the old ones: %s; end it first, or name the other paths to commit those",
                    named);
    if (kinds & 1U << CONFLICT_UNSEALED)
        return fail(error, CORDON_ERROR_CONFLICT,
                    "nothing was committed, because the stage was not sealed (Cordon was killed, or the power failed) "
                    "and its files may be damaged: %s; read the diff, then commit those that are sound with --force",
                    named);
    return fail(error, CORDON_ERROR_CONFLICT,
                "nothing was committed, because the host has changed the same paths meanwhile: %s; name the other "
                "paths to commit those, or let the stage win with --force",
                named);
}

static int refuse_conflicts(const struct stage *stage, const struct changes *changes, cordon_error *error)
{
    static const char *const causes[] = {
        "", "changed", "deleted", "created", "has new contents", "in use", "unsealed"
    };
    unsigned kinds = 0;
    AUTO(buffer_free) struct buffer named = { 0 };
    size_t unnamed = 0;
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        char label[2 * PATH_MAX];
        if (!is_taken(change) || !change->conflict)
            continue;
        kinds |= 1U << change->conflict;
        if (named.size > NAMED_CONFLICTS_MAX_BYTES)
            unnamed++;
        else
            buffer_add_format(&named, "%s'%.250s' (%s)", named.size ? ", " : "", change_label(stage, change, label),
                              causes[change->conflict]);
    }
    if (unnamed)
        buffer_add_format(&named, " and %zu more, which diff --json lists", unnamed);
    if (named.failed)
        return fail_memory(error);
    return kinds ? fail_conflicts(kinds, named.data, error) : 0;
}

static int refuse_busy_repository(const struct stage *stage, const struct changes *changes, cordon_error *error)
{
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        char lock[PATH_MAX];
        struct file_state state;
        if (is_taken(change) && change->in_git && S_ISREG(change->host.mode) && !contents_is_git_object(change) &&
            text_print(lock, sizeof(lock), "%s.lock", change->path) &&
            file_state_beneath(stage->roots[change->root].host, lock, &state) > 0 && state.mode)
            return fail(error, CORDON_ERROR_CONFLICT, "nothing was committed: git is at work on the host ('%.1500s')",
                        lock);
    }
    return 0;
}

/* In a copy everything is the caller's own, so a sandbox can delete there what the caller cannot on the host. Moving
 * such a folder aside would succeed, and removing it would not. */
static int refuse_unremovable(const struct stage *stage, const struct changes *changes, cordon_error *error)
{
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        AUTO_LOCATION at = NO_LOCATION;
        struct stat folder;
        struct stat parent;
        if (!is_taken(change) || !S_ISDIR(change->host.mode) || S_ISDIR(change->staged.mode) ||
            change_locate_host(stage->roots, change, &at) < 0 || fstat(at.dir, &parent) < 0 ||
            fstatat(at.dir, at.name, &folder, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        bool filled = changes_beyond(changes, change) > change + 1;
        errno = EBUSY;
        if (folder.st_dev != parent.st_dev ||
            (filled && folder.st_uid != geteuid() && faccessat(at.dir, at.name, W_OK | X_OK, AT_EACCESS) < 0))
            return fail(error, CORDON_ERROR_CONFLICT, "nothing was committed: cannot remove '%.1500s': %s",
                        change->path, strerror(errno));
    }
    return 0;
}

static enum swap_order swap_order_of(const struct change *change)
{
    if (!change->in_git)
        return SWAP_FILES;
    if (!strstr(change->path, "objects/"))
        return SWAP_REPOSITORY;
    return change->staged.mode ? SWAP_NEW_OBJECTS : SWAP_OLD_OBJECTS;
}

/* A command may have opened a read-only folder, changed what it holds and closed it again. */
static int add_closed_parent(const struct stage *stage, const struct changes *changes, const struct change *change,
                             struct changes *closed, cordon_error *error)
{
    char path[PATH_MAX];
    int length = (int)(path_name(change->path) - change->path) - 1;
    const struct change *parent = changes_parent(changes, change);
    if (length < 0 || geteuid() == 0 || (parent && is_taken(parent)))
        return 0;
    text_print(path, sizeof(path), "%.*s", length, change->path);
    struct change folder = { .path = path, .root = change->root, .swap_order = SWAP_NEVER };
    if (file_state_beneath(stage->roots[change->root].host, path, &folder.base) <= 0 || !S_ISDIR(folder.base.mode) ||
        (folder.base.mode & S_IWUSR) || folder.base.uid != geteuid())
        return 0;
    folder.staged = folder.base;
    return changes_add(closed, &folder, error);
}

static int list_steps(const struct stage *stage, const struct changes *changes, struct changes *steps,
                      cordon_error *error)
{
    int status = 0;
    for (size_t i = 0; status == 0 && i < changes->count; i++) {
        struct change step = changes->items[i];
        if (!is_taken(&step))
            continue;
        step.base = step.host;
        step.swap_order = swap_order_of(&step);
        step.marked = false;
        if ((status = changes_add(steps, &step, error)) == 0)
            status = add_closed_parent(stage, changes, &changes->items[i], steps, error);
    }
    changes_sort(steps);
    changes_drop_repeats(steps);
    return status;
}

static int apply_steps(struct stage *stage, const struct changes *steps, bool last, cordon_error *error)
{
    struct guarded_files *files = guarded_files_open(stage, steps);
    if (!files)
        return fail_memory(error);
    guarded_files_note_commit(files, false);
    int status = stage_apply(stage, steps, last, error);
    guarded_files_note_commit(files, true);
    guarded_files_close(files);
    return status;
}

static size_t count_guarded(const struct changes *changes)
{
    size_t count = 0;
    for (size_t i = 0; i < changes->count; i++)
        count += changes->items[i].hold && changes->items[i].guarded && changes->items[i].staged.mode;
    return count;
}

static void explain_kept(const struct stage *stage, size_t guarded, bool holds_only_copies, cordon_error *error)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    const char *them = guarded == 1 ? "it" : "them";
    if (guarded)
        buffer_add_format(
            &text, "%zu %s held: `cordon diff %s --held` shows %s, and `cordon commit %s --held` applies %s%s", guarded,
            guarded == 1 ? "file is" : "files are", stage->id, them, stage->id, them, holds_only_copies ? "; " : "");
    if (holds_only_copies)
        buffer_add_format(
            &text,
            "what was held back may be the only copy of a file, so it stays in '%s/%s' until you discard the stage",
            stage->folder, stage_layer_path(0, STAGE_TREE).text);
    error_set(error, CORDON_ERROR_CONFLICT, "%s", text.failed ? "the stage keeps what was held back" : text.data);
}

static int commit_locked(struct stage *stage, struct changes *changes, const char *const *paths, bool force,
                         cordon_error *error)
{
    AUTO_CHANGES steps = { 0 };
    int status = changes_review(stage, changes, error);
    if (status < 0 || (status = select_changes(stage, changes, paths, error)) < 0 ||
        (!force && (status = refuse_conflicts(stage, changes, error)) < 0) ||
        (status = refuse_busy_repository(stage, changes, error)) < 0 ||
        (status = refuse_unremovable(stage, changes, error)) < 0 ||
        (status = list_steps(stage, changes, &steps, error)) < 0)
        return status;
    bool last = true;
    for (size_t i = 0; i < changes->count; i++)
        last &= changes->items[i].marked;
    size_t guarded = count_guarded(changes);
    bool keeps_held = last && (guarded || moves_hold_only_copies(changes));
    if ((status = apply_steps(stage, &steps, last && !keeps_held, error)) < 0)
        return status;
    if (!keeps_held)
        return last ? COMMIT_ALL : COMMIT_PART;
    explain_kept(stage, guarded, moves_hold_only_copies(changes), error);
    return COMMIT_ALL_BUT_HELD;
}

int stage_commit(struct stage *stage, struct changes *changes, const char *const *paths, bool force,
                 cordon_error *error)
{
    int status = stage_lock_commits(stage, COMMIT_LOCK_TIMEOUT_MS, error);
    if (status < 0) {
        error_prefix(error, "nothing was committed");
        return status;
    }
    status = commit_locked(stage, changes, paths, force, error);
    stage_unlock_commits(stage);
    return status;
}
