#include "workspace/undo/held_review.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "store/state_folder.h"
#include "workspace/guard/git_keys.h"
#include "workspace/guard/git_names.h"
#include "workspace/stage/diff.h"
#include "workspace/stage/report.h"
#include "workspace/step/held.h"
#include "workspace/undo/undo.h"

#include <fcntl.h>
#include <string.h>

#define SCRATCH_PREFIX "scratch-"

enum { NAMED_CONFLICTS_MAX_BYTES = 1200 };

struct review {
    struct step *step;
    struct held_files files; /* those that are selected */
    /* The files, and the folders that they lack. One that is `marked` has a file or a link where it needs a folder, or
     * the reverse, which not even --force removes. */
    struct changes changes;
    struct change_root *roots; /* the step's, each with a tree in the scratch folder */
    char scratch_name[sizeof(SCRATCH_PREFIX) + 12];
    int scratch;
};

static void review_close(struct review *review)
{
    if (review->scratch >= 0)
        remove_tree(review->step->dir, review->scratch_name);
    close_fd(&review->scratch);
    free(review->roots);
    changes_free(&review->changes);
    held_free(&review->files);
}

static bool is_selected(const struct step *step, const struct held_file *file, const char *const *paths)
{
    char absolute[2 * PATH_MAX];
    step_label_path(step, file->root, file->path, absolute);
    for (const char *const *path = paths; path && *path; path++)
        if (path_within(absolute, *path))
            return true;
    return !paths;
}

static void keep_selected(struct review *review, const char *const *paths)
{
    struct held_files *files = &review->files;
    size_t kept = 0;
    for (size_t i = 0; i < files->count; i++) {
        if (is_selected(review->step, &files->items[i], paths))
            files->items[kept++] = files->items[i];
        else
            held_file_free(&files->items[i]);
    }
    files->count = kept;
}

static bool have_same_contents(const struct guard_contents *a, const struct guard_contents *b)
{
    return !((a->mode ^ b->mode) & S_IFMT) && a->bytes.size == b->bytes.size &&
           (!a->bytes.size || memcmp(a->bytes.data, b->bytes.data, a->bytes.size) == 0);
}

/* Git and the user go on changing a config, so what was held is the change of its keys. */
static bool merge_settings(struct held_file *file, const struct guard_contents *host)
{
    AUTO(buffer_free) struct buffer merged = { 0 };
    if (file->kind != GUARD_GIT_CONFIG || !S_ISREG(file->wanted.mode) || !S_ISREG(host->mode) ||
        S_ISLNK(file->base.mode) || !git_keys_merge(&file->base.bytes, &file->wanted.bytes, &host->bytes, &merged))
        return false;
    buffer_free(&file->wanted.bytes);
    file->wanted = (struct guard_contents){ host->mode, merged };
    merged = (struct buffer){ 0 };
    return true;
}

static enum conflict find_conflict(int root, struct held_file *file)
{
    struct guard_contents host = { 0 };
    bool is_read = held_read_host(root, file->path, &host) == 0;
    bool agrees = is_read && (have_same_contents(&host, &file->base) || have_same_contents(&host, &file->wanted) ||
                              merge_settings(file, &host));
    buffer_free(&host.bytes);
    if (agrees)
        return CONFLICT_NONE;
    return !host.mode ? CONFLICT_DELETED : file->base.mode ? CONFLICT_CHANGED : CONFLICT_CREATED;
}

static int open_tree(const struct review *review, size_t root)
{
    const char *name = review->roots[root].staged_name;
    return mkdirat(review->scratch, name, 0700) < 0 && errno != EEXIST ? -1 : open_folder(review->scratch, name);
}

static int stage_file(int tree, const struct held_file *file, struct file_state *staged)
{
    AUTO_LOCATION at = NO_LOCATION;
    const struct buffer *bytes = &file->wanted.bytes;
    if (locate(tree, file->path, LOCATE_BENEATH | LOCATE_MAKE_PARENTS, &at) < 0)
        return -1;
    if (S_ISLNK(file->wanted.mode))
        return symlinkat(bytes->data, at.dir, at.name) < 0 ? -1 : file_state_at(at.dir, at.name, staged);
    AUTO_CLOSE int fd = openat(at.dir, at.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || write_all(fd, bytes->data, bytes->size) < 0 || file_state_at(at.dir, at.name, staged) < 0)
        return -1;
    staged->mode = file->wanted.mode;
    return 0;
}

/* Returns 1 if something other than a folder is in the way. The files are sorted, so a folder that is listed already
 * is one of the file before. */
static int add_missing_folders(struct review *review, int tree, const struct held_file *file, cordon_error *error)
{
    const struct held_file *before = file > review->files.items ? file - 1 : NULL;
    char path[PATH_MAX];
    int status = 0;
    for (const char *slash = file->path; status == 0 && (slash = strchr(slash, '/')); slash++) {
        struct change folder = { .path = path, .root = file->root };
        text_print(path, sizeof(path), "%.*s", (int)(slash - file->path), file->path);
        if (file_state_beneath(review->roots[file->root].host, path, &folder.host) < 0 ||
            file_state_beneath(tree, path, &folder.staged) < 0)
            return fail_errno(error, "look at '%.1500s'", path);
        if (folder.host.mode && !S_ISDIR(folder.host.mode))
            return 1;
        if (!folder.host.mode && !(before && before->root == file->root && path_within(before->path, path)))
            status = changes_add(&review->changes, &folder, error);
    }
    return status;
}

/* The command cannot `chmod +x` a new hook, since it is not there, and git passes over one without that. No hook has a
 * dot or a capital in its name. */
static void make_new_hook_executable(struct held_file *file)
{
    const char *name = path_name(file->path);
    if (!file->base.mode && S_ISREG(file->wanted.mode) && text_equal(file->reason, git_names_hook_reason) &&
        !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")])
        file->wanted.mode |= (file->wanted.mode & (S_IRUSR | S_IRGRP | S_IROTH)) >> 2;
}

/* As a new file of the command's would be, also where root works in another's tree. */
static void give_to_owner_of(int root, struct file_state *staged)
{
    struct stat status;
    if (fstat(root, &status) < 0)
        return;
    staged->uid = status.st_uid;
    staged->gid = status.st_gid;
}

static int add_file(struct review *review, struct held_file *file, cordon_error *error)
{
    struct change change = { .path = file->path, .root = file->root };
    int status = step_find_root(review->step, file->root, error);
    if (status < 0)
        return status;
    struct change_root *root = &review->roots[file->root];
    *root = review->step->roots[file->root];
    root->staged_dir = review->scratch;
    text_print(root->staged_name, sizeof(root->staged_name), "%u", file->root);
    if (file_state_beneath(root->host, file->path, &change.host) < 0)
        return fail_errno(error, "look at '%.1500s'", file->path);
    change.base = change.host;
    make_new_hook_executable(file);
    change.conflict = find_conflict(root->host, file);
    AUTO_CLOSE int tree = open_tree(review, file->root);
    /* ENOTDIR: another held file has the name of one of its folders. */
    bool is_staged = tree >= 0 && stage_file(tree, file, &change.staged) == 0;
    if (!is_staged && errno != ENOTDIR)
        return state_folder_fail(error, "prepare the held files");
    if (is_staged && (status = add_missing_folders(review, tree, file, error)) < 0)
        return status;
    change.staged.mode = file->wanted.mode;
    give_to_owner_of(root->host, &change.staged);
    change.marked = !is_staged || status > 0 || S_ISDIR(change.host.mode);
    if (change.marked)
        change.conflict = CONFLICT_CREATED;
    return changes_add(&review->changes, &change, error);
}

static int review_open(struct review *review, const char *const *paths, cordon_error *error)
{
    const struct step *step = review->step;
    size_t length = strlen(strcpy(review->scratch_name, SCRATCH_PREFIX));
    int status = held_load(step, &review->files, error);
    keep_selected(review, paths);
    if (status < 0 || !review->files.count ||
        (status = text_random(review->scratch_name + length, sizeof(review->scratch_name) - length, error)) < 0)
        return status;
    if (!(review->roots = calloc(step->root_count, sizeof(*review->roots))))
        return fail_memory(error);
    memcpy(review->roots, step->roots, step->root_count * sizeof(*review->roots));
    if (mkdirat(step->dir, review->scratch_name, 0700) < 0 ||
        (review->scratch = open_folder(step->dir, review->scratch_name)) < 0)
        return state_folder_fail(error, "prepare the held files");
    for (size_t i = 0; status == 0 && i < review->files.count; i++)
        status = add_file(review, &review->files.items[i], error);
    changes_sort(&review->changes);
    return status;
}

static const struct change *change_of(const struct review *review, const struct held_file *file)
{
    return changes_find(&review->changes, file->root, file->path);
}

static json_t *list_files(const struct review *review, cordon_error *error)
{
    AUTO_JSON json_t *list = json_array();
    int status = list ? 0 : -1;
    for (size_t i = 0; status == 0 && i < review->files.count; i++) {
        const struct held_file *file = &review->files.items[i];
        char label[2 * PATH_MAX];
        json_t *entry =
            report_change(step_label_path(review->step, file->root, file->path, label), change_of(review, file));
        json_object_set_new(entry, "reason", json_text(file->reason));
        status = json_array_append_new(list, entry);
    }
    if (status < 0)
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    return status < 0 ? NULL : take_pointer(&list);
}

/* `git apply` passes over such lines. */
static int write_heading(const struct review *review, int fd, cordon_error *error)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    buffer_add_format(&text, "# What follows was held, and is not in place. `cordon commit %s` applies it.\n",
                      review->step->id);
    for (size_t i = 0; i < review->files.count; i++) {
        const struct held_file *file = &review->files.items[i];
        char label[2 * PATH_MAX];
        AUTO_FREE char *path = text_printable(step_label_path(review->step, file->root, file->path, label));
        AUTO_FREE char *reason = text_printable(file->reason);
        if (!path || !reason)
            return fail_memory(error);
        buffer_add_format(&text, "# held: %s (%s)\n", path, reason);
    }
    if (text.failed)
        return fail_memory(error);
    return write_all(fd, text.data, text.size) < 0 ? fail_errno(error, "write the diff") : 0;
}

json_t *held_review_diff(struct step *step, const char *const *paths, unsigned flags, int fd, cordon_error *error)
{
    AUTO(review_close) struct review review = { step, .scratch = -1 };
    AUTO_JSON json_t *list = review_open(&review, paths, error) < 0 ? NULL : list_files(&review, error);
    if (!list || fd < 0 || !review.files.count)
        return take_pointer(&list);
    const struct diff_source source = { .roots = review.roots, .workspace = step->workspace, .dir = step->dir };
    changes_drop_marked(&review.changes);
    return write_heading(&review, fd, error) < 0 || diff_write(&source, &review.changes, flags, fd, error) < 0
               ? NULL
               : take_pointer(&list);
}

static int refuse_conflicts(const struct review *review, bool force, cordon_error *error)
{
    static const char *const causes[] = { [CONFLICT_CHANGED] = "changed", "deleted", "created" };
    AUTO(buffer_free) struct buffer named = { 0 };
    size_t unnamed = 0;
    for (size_t i = 0; i < review->changes.count; i++) {
        const struct change *change = &review->changes.items[i];
        char storage[2 * PATH_MAX];
        const char *label = step_label_path(review->step, change->root, change->path, storage);
        if (change->marked)
            return fail(error, CORDON_ERROR_CONFLICT,
                        "nothing was committed, because '%.1200s' is a folder now, or what should hold it is none; "
                        "move that away, or name the other paths to commit those",
                        label);
        if (change->conflict && named.size > NAMED_CONFLICTS_MAX_BYTES)
            unnamed++;
        else if (change->conflict)
            buffer_add_format(&named, "%s'%.250s' (%s)", named.size ? ", " : "", label, causes[change->conflict]);
    }
    if (unnamed)
        buffer_add_format(&named, " and %zu more, which diff --json lists", unnamed);
    if (named.failed)
        return fail_memory(error);
    return force || !named.size ? 0
                                : fail(error, CORDON_ERROR_CONFLICT,
                                       "nothing was committed, because the same paths have changed since they were "
                                       "held: %s; name the other paths to commit those, or overwrite them with --force",
                                       named.data);
}

json_t *held_review_commit(struct step *step, const char *const *paths, bool force, char new_id[STEP_ID_SIZE],
                           cordon_error *error)
{
    AUTO(review_close) struct review review = { step, .scratch = -1 };
    AUTO_JSON json_t *list = review_open(&review, paths, error) < 0 ? NULL : list_files(&review, error);
    if (!list || refuse_conflicts(&review, force, error) < 0 ||
        (review.changes.count && undo_commit_held(step, review.roots, &review.changes, new_id, error) < 0))
        return NULL;
    for (size_t i = 0; i < review.files.count; i++)
        held_remove(step, review.files.items[i].number);
    return take_pointer(&list);
}
