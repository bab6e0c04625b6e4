#include "workspace/stage/copy_layer.h"

#include "base/path.h"
#include "base/scope.h"
#include "os/file_copy.h"
#include "os/wait.h"
#include "os/xattr.h"
#include "workspace/journal/hard_links.h"
#include "workspace/stage/folder.h"
#include "workspace/stage/walk.h"

#include <fcntl.h>
#include <stdatomic.h>

/* For the progress shown, making an entry counts as much as copying this many bytes. */
enum { ENTRY_WEIGHT_BYTES = 16 * 1024, TICK_STEP_US = 500, TICK_MAX_STEPS = 5000 };

static _Atomic(stage_progress *) progress;

void stage_set_progress(stage_progress *show)
{
    progress = show;
}

static int visit_host(struct walk *walk, int dir, const char *name, const struct file_state *state, void *context)
{
    bool hidden = !stage_includes(walk->stage, walk->root, walk->path);
    bool special = !S_ISDIR(state->mode) && !S_ISREG(state->mode) && !S_ISLNK(state->mode);
    /* In a copy, what is hidden gets an empty placeholder, for the provider to cover. */
    if (hidden ? walk->stage->kind == STAGE_KIND_TRANSFERRED : special)
        return 0;
    if (S_ISDIR(state->mode) && walk_is_too_deep(walk->path))
        return fail(walk->error, CORDON_ERROR_LIMIT, "cannot stage '%.200s...': it is too deep, or its path too long",
                    walk->path);
    struct change entry = walk_change(walk);
    entry.base = *state;
    entry.placeholder = hidden || (S_ISDIR(state->mode) && faccessat(dir, name, R_OK | X_OK, AT_EACCESS) < 0);
    int status = changes_add(walk->found, &entry, walk->error);
    if (status < 0 || entry.placeholder || !S_ISDIR(state->mode))
        return status;
    return walk_folder(walk, dir, name, context);
}

/* Only root can give a file away. For anyone else the copy is their own, which is what makes it writable. */
static int set_attributes(int dir, const char *name, const struct file_state *state)
{
    const struct timespec times[2] = { { .tv_nsec = UTIME_OMIT }, state->modified };
    if (geteuid() == 0 && fchownat(dir, name, state->uid, state->gid, AT_SYMLINK_NOFOLLOW) < 0 && errno != EPERM &&
        errno != EINVAL)
        return -1;
    if (!S_ISLNK(state->mode) && fchmodat(dir, name, file_mode_to_commit(state->mode) & ALLPERMS, 0) < 0)
        return -1;
    return utimensat(dir, name, times, AT_SYMLINK_NOFOLLOW);
}

static int copy_file(const struct stage *stage, struct change *entry, struct hard_links *links, int source,
                     const struct location *to)
{
    char path[PATH_MAX];
    struct stat status;
    if (source >= 0 && fstat(source, &status) == 0 &&
        path_join(path, stage_layer_path(entry->root, STAGE_TREE).text, entry->path) &&
        hard_links_reuse(links, &status, stage->dir, path, to))
        return 0;
    AUTO_CLOSE int copy = openat(to->dir, to->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (copy < 0 || (source >= 0 && file_copy_contents(source, copy, NULL) < 0))
        return -1;
    entry->xattrs_copied = source >= 0 && xattrs_mirror(source, copy) == 0;
    return 0;
}

/* Returns 1 for one that has vanished or cannot be read, and is left out. */
static int copy_leaf(const struct stage *stage, struct change *entry, struct hard_links *links,
                     const struct location *to)
{
    AUTO_LOCATION from = NO_LOCATION;
    char text[PATH_MAX];
    if (change_locate_host(stage->roots, entry, &from) < 0)
        return errno == ENOENT ? 1 : -1;
    if (S_ISLNK(entry->base.mode))
        return read_link(from.dir, from.name, text) < 0 ? 1 : symlinkat(text, to->dir, to->name);
    AUTO_CLOSE int source = entry->placeholder ? -1 : open_regular(from.dir, from.name);
    if (source < 0 && !entry->placeholder)
        return errno == ENOENT || errno == EACCES ? 1 : -1;
    return copy_file(stage, entry, links, source, to);
}

static int copy_entry(const struct stage *stage, struct change *entry, struct hard_links *links)
{
    AUTO_LOCATION to = NO_LOCATION;
    if (change_locate_staged(stage->roots, entry, &to) < 0)
        return -1;
    if (S_ISDIR(entry->base.mode))
        return mkdirat(to.dir, to.name, 0700);
    int status = copy_leaf(stage, entry, links, &to);
    entry->marked = status > 0;
    if (status != 0)
        return entry->marked ? 0 : -1;
    return set_attributes(to.dir, to.name, &entry->base) < 0 ? -1 : file_state_at(to.dir, to.name, &entry->staged);
}

/* For what later entries still change: a folder, and a file with several names. */
static int finish_entry(const struct stage *stage, struct change *entry)
{
    AUTO_LOCATION to = NO_LOCATION;
    AUTO_CLOSE int source = entry->placeholder ? -1 : change_open_host(stage->roots, entry);
    AUTO_CLOSE int copy = source < 0 ? -1 : change_open_staged(stage->roots, entry);
    if (S_ISDIR(entry->base.mode))
        entry->xattrs_copied = copy >= 0 && xattrs_mirror(source, copy) == 0;
    else
        entry->xattrs_copied = copy >= 0 && !xattrs_differ(source, copy);
    if (change_locate_staged(stage->roots, entry, &to) < 0 ||
        (S_ISDIR(entry->base.mode) && set_attributes(to.dir, to.name, &entry->base) < 0))
        return -1;
    return file_state_at(to.dir, to.name, &entry->staged);
}

static uint64_t weight_of(const struct change *entry)
{
    return ENTRY_WEIGHT_BYTES + (S_ISREG(entry->base.mode) ? entry->base.size_bytes : 0);
}

static int copy_failed(const struct change *entry, cordon_error *error)
{
    if (errno == ENOSPC || errno == EDQUOT)
        return state_folder_fail(error, "copy the workspace");
    return fail_errno(error, "copy '%.1500s' to the stage", entry->path);
}

static int copy_entries(const struct stage *stage, struct changes *manifest, cordon_error *error)
{
    AUTO_HARD_LINKS links = { 0 };
    stage_progress *show = progress;
    uint64_t total = 1;
    uint64_t done = 0;
    int status = 0;
    for (size_t i = 0; i < manifest->count; i++)
        total += weight_of(&manifest->items[i]);
    for (size_t i = 0; status == 0 && i < manifest->count; i++) {
        if (show)
            show(done, total);
        status = copy_entry(stage, &manifest->items[i], &links) < 0 ? copy_failed(&manifest->items[i], error) : 0;
        done += weight_of(&manifest->items[i]);
    }
    for (size_t i = manifest->count; status == 0 && i-- > 0;) {
        struct change *entry = &manifest->items[i];
        if (!entry->marked && (S_ISDIR(entry->base.mode) || entry->base.link_count > 1) &&
            finish_entry(stage, entry) < 0)
            status = copy_failed(entry, error);
    }
    if (show)
        show(total, total);
    changes_drop_marked(manifest);
    return status;
}

void copy_layer_await_clock_tick(const struct stage *stage)
{
    struct file_state first;
    struct file_state now;
    if (futimens(stage->dir, NULL) < 0 || file_state_at(stage->dir, ".", &first) < 0)
        return;
    for (int i = 0; i < TICK_MAX_STEPS; i++) {
        if (futimens(stage->dir, NULL) < 0 || file_state_at(stage->dir, ".", &now) < 0 ||
            file_time_compare(now.changed, first.changed) != 0)
            return;
        wait_us(TICK_STEP_US);
    }
}

static int make_copy(const struct stage *stage, struct changes *manifest, cordon_error *error)
{
    for (size_t root = 0; root < stage->root_count; root++)
        if (mkdirat(stage->dir, stage_layer_path(root, STAGE_TREE).text, 0700) < 0)
            return state_folder_fail(error, "make the stage");
    int status = copy_entries(stage, manifest, error);
    for (size_t root = 0; status == 0 && root < stage->root_count; root++) {
        struct file_state top;
        if (file_state_at(stage->roots[root].host, ".", &top) < 0 ||
            set_attributes(stage->dir, stage_layer_path(root, STAGE_TREE).text, &top) < 0)
            return state_folder_fail(error, "make the stage");
    }
    copy_layer_await_clock_tick(stage);
    return status;
}

int copy_layer_make(const struct stage *stage, cordon_error *error)
{
    AUTO_CHANGES manifest = { 0 };
    int status = 0;
    for (size_t root = 0; status == 0 && root < stage->root_count; root++) {
        struct walk walk = { visit_host, stage, (uint8_t)root, .found = &manifest, .error = error };
        status = walk_folder(&walk, stage->roots[root].host, ".", NULL);
    }
    changes_sort(&manifest);
    if (status == 0 && stage->kind == STAGE_KIND_COPY)
        status = make_copy(stage, &manifest, error);
    return status < 0 ? status : stage_save_list(stage, COPY_MANIFEST, &manifest, false, error);
}
