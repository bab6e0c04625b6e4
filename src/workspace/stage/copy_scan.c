/* A stage that is a whole copy. Its manifest is a list of changes from what the host had (`base`) to the fresh copy
 * (`staged`), so that both sides can later be told apart from how they began without reading a file. */
#include "workspace/stage/layers.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/wait.h"
#include "os/xattr.h"
#include "workspace/stage/links.h"
#include "workspace/stage/walk.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/* For the progress shown, making an entry counts as much as copying this many bytes. */
enum { ENTRY_WEIGHT_BYTES = 16 * 1024, TICK_STEP_US = 500, TICK_MAX_STEPS = 5000 };

static _Atomic(stage_progress *) progress;

void stage_set_progress(stage_progress *show)
{
    progress = show;
}

bool stage_carries(const struct stage *stage, size_t root, const char *path)
{
    if (stage->only_file)
        return text_equal(path, stage->only_file);
    for (size_t i = 0; i < stage->hidden.count; i++) {
        const char *hidden = path_relative(stage->hidden.items[i], stage->roots[root].path);
        if (hidden && path_within(path, hidden))
            return false;
    }
    return true;
}

static int visit_host(struct walk *walk, int dir, const char *name, const struct facts *facts, void *context)
{
    bool hidden = !stage_carries(walk->stage, walk->root, walk->path);
    bool special = !S_ISDIR(facts->mode) && !S_ISREG(facts->mode) && !S_ISLNK(facts->mode);
    /* In a copy, what is hidden gets an empty stand-in to be covered. */
    if (hidden ? walk->stage->kind == KIND_CARRIED : special)
        return 0;
    if (S_ISDIR(facts->mode) && path_is_too_deep(walk->path))
        return fail(walk->error, CORDON_ERROR_LIMIT, "cannot stage '%.200s...': it is too deep, or its path too long",
                    walk->path);
    struct change entry = walk_change(walk);
    entry.base = *facts;
    entry.stand_in = hidden || (S_ISDIR(facts->mode) && faccessat(dir, name, R_OK | X_OK, AT_EACCESS) < 0);
    int status = changes_add(walk->found, &entry, walk->error);
    if (status < 0 || entry.stand_in || !S_ISDIR(facts->mode))
        return status;
    return walk_folder(walk, dir, name, context);
}

/* Only root can give a file away. For anyone else the copy is their own, which is what makes it writable. */
static int give_attributes(int dir, const char *name, const struct facts *facts)
{
    const struct timespec times[2] = { { .tv_nsec = UTIME_OMIT }, facts->modified };
    if (geteuid() == 0 && fchownat(dir, name, facts->uid, facts->gid, AT_SYMLINK_NOFOLLOW) < 0 && errno != EPERM &&
        errno != EINVAL)
        return -1;
    if (!S_ISLNK(facts->mode) && fchmodat(dir, name, committed_mode(facts->mode) & ALLPERMS, 0) < 0)
        return -1;
    return utimensat(dir, name, times, AT_SYMLINK_NOFOLLOW);
}

static int copy_file(const struct stage *stage, struct change *entry, struct links *links, int source,
                     const struct location *to)
{
    char path[PATH_MAX];
    struct stat status;
    if (source >= 0 && fstat(source, &status) == 0 &&
        path_join(path, layer_path(entry->root, STAGE_TREE).text, entry->path) &&
        links_reuse(links, &status, stage->dir, path, to))
        return 0;
    AUTO_CLOSE int copy = openat(to->dir, to->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (copy < 0 || (source >= 0 && copy_contents(source, copy) < 0))
        return -1;
    entry->xattrs_copied = source >= 0 && xattrs_mirror(source, copy) == 0;
    return 0;
}

/* Returns 1 for one that has vanished or cannot be read, and is left out. */
static int copy_leaf(const struct stage *stage, struct change *entry, struct links *links, const struct location *to)
{
    AUTO_LOCATION from = NO_LOCATION;
    char text[PATH_MAX];
    if (change_locate_host(stage, entry, &from) < 0)
        return errno == ENOENT ? 1 : -1;
    if (S_ISLNK(entry->base.mode))
        return read_link(from.dir, from.name, text) < 0 ? 1 : symlinkat(text, to->dir, to->name);
    AUTO_CLOSE int source = entry->stand_in ? -1 : open_regular(from.dir, from.name);
    if (source < 0 && !entry->stand_in)
        return errno == ENOENT || errno == EACCES ? 1 : -1;
    return copy_file(stage, entry, links, source, to);
}

static int copy_entry(const struct stage *stage, struct change *entry, struct links *links)
{
    AUTO_LOCATION to = NO_LOCATION;
    if (change_locate_staged(stage, entry, &to) < 0)
        return -1;
    if (S_ISDIR(entry->base.mode))
        return mkdirat(to.dir, to.name, 0700);
    int status = copy_leaf(stage, entry, links, &to);
    entry->marked = status > 0;
    if (status != 0)
        return entry->marked ? 0 : -1;
    return give_attributes(to.dir, to.name, &entry->base) < 0 ? -1 : facts_at(to.dir, to.name, &entry->staged);
}

/* For what later entries still change: a folder, and a file with several names. */
static int finish_entry(const struct stage *stage, struct change *entry)
{
    AUTO_LOCATION to = NO_LOCATION;
    AUTO_CLOSE int source = entry->stand_in ? -1 : change_open_host(stage, entry);
    AUTO_CLOSE int copy = source < 0 ? -1 : change_open_staged(stage, entry);
    if (S_ISDIR(entry->base.mode))
        entry->xattrs_copied = copy >= 0 && xattrs_mirror(source, copy) == 0;
    else
        entry->xattrs_copied = copy >= 0 && !xattrs_differ(source, copy);
    if (change_locate_staged(stage, entry, &to) < 0 ||
        (S_ISDIR(entry->base.mode) && give_attributes(to.dir, to.name, &entry->base) < 0))
        return -1;
    return facts_at(to.dir, to.name, &entry->staged);
}

static uint64_t weight_of(const struct change *entry)
{
    return ENTRY_WEIGHT_BYTES + (S_ISREG(entry->base.mode) ? entry->base.size_bytes : 0);
}

static int copy_failed(const struct change *entry, cordon_error *error)
{
    if (errno == ENOSPC || errno == EDQUOT)
        return state_fail(error, "copy the workspace");
    return fail_errno(error, "copy '%.1500s' to the stage", entry->path);
}

static int copy_entries(const struct stage *stage, struct changes *manifest, cordon_error *error)
{
    AUTO_LINKS links = { 0 };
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

/* File times come from a coarse clock. Once it has moved on, no write can leave a copy with the time that was noted. */
static void outwait_tick(const struct stage *stage)
{
    struct facts first;
    struct facts now;
    if (futimens(stage->dir, NULL) < 0 || facts_at(stage->dir, ".", &first) < 0)
        return;
    for (int i = 0; i < TICK_MAX_STEPS; i++) {
        if (futimens(stage->dir, NULL) < 0 || facts_at(stage->dir, ".", &now) < 0 ||
            time_compare(now.changed, first.changed) != 0)
            return;
        wait_us(TICK_STEP_US);
    }
}

static int make_copy(const struct stage *stage, struct changes *manifest, cordon_error *error)
{
    for (size_t root = 0; root < stage->root_count; root++)
        if (mkdirat(stage->dir, layer_path(root, STAGE_TREE).text, 0700) < 0)
            return state_fail(error, "make the stage");
    int status = copy_entries(stage, manifest, error);
    for (size_t root = 0; status == 0 && root < stage->root_count; root++) {
        struct facts top;
        if (facts_at(stage->roots[root].host, ".", &top) < 0 ||
            give_attributes(stage->dir, layer_path(root, STAGE_TREE).text, &top) < 0)
            return state_fail(error, "make the stage");
    }
    outwait_tick(stage);
    return status;
}

int copy_lay(const struct stage *stage, cordon_error *error)
{
    AUTO_CHANGES manifest = { 0 };
    int status = 0;
    for (size_t root = 0; status == 0 && root < stage->root_count; root++) {
        struct walk walk = { visit_host, stage, (uint8_t)root, .found = &manifest, .error = error };
        status = walk_folder(&walk, stage->roots[root].host, ".", NULL);
    }
    changes_sort(&manifest);
    if (status == 0 && stage->kind == KIND_COPY)
        status = make_copy(stage, &manifest, error);
    return status < 0 ? status : changes_save(stage, COPY_MANIFEST, &manifest, false, error);
}

/* By its change time alone, since a power cut can take the contents of a copy that nobody has touched. */
static bool is_as_copied(const struct facts *copied, const struct facts *now)
{
    return now->inode == copied->inode && now->mode == copied->mode && time_compare(now->changed, copied->changed) == 0;
}

/* A folder's own times say nothing, so a difference in its attributes may also be the host's doing. */
static void note_xattrs(const struct stage *stage, struct change *change)
{
    struct facts host;
    change->xattrs_changed = change_alters_xattrs(stage, change);
    if (change->xattrs_changed && facts_beneath(stage->roots[change->root].host, change->path, &host) > 0 &&
        time_compare(host.changed, change->base.changed) != 0)
        change->seen_conflict = CONFLICT_CHANGED;
}

static bool is_unchanged(const struct stage *stage, const struct change *change)
{
    struct facts host;
    if (S_ISDIR(change->base.mode) || (facts_beneath(stage->roots[change->root].host, change->path, &host) > 0 &&
                                       facts_untouched(&change->base, &host)))
        return change_is_void(stage, change, &change->base);
    /* The host has moved on, so there are no old contents to compare with. */
    return facts_alike(&change->base, &change->staged) && !change->xattrs_changed;
}

struct manifest {
    struct changes entries, stand_ins;
};

/* One that has moved with its folder is no file of the sandbox's. */
static bool is_stand_in(const struct manifest *manifest, const struct facts *facts)
{
    for (size_t i = 0; i < manifest->stand_ins.count; i++)
        if (is_as_copied(&manifest->stand_ins.items[i].staged, facts))
            return true;
    return false;
}

/* Returns whether it belongs among the changes. */
static bool compare_with_entry(const struct stage *stage, struct change *change, const struct change *entry)
{
    change->base = entry->base;
    /* A carried folder loses its setgid bit on the way, which is no change of the sandbox's. */
    if (stage->kind == KIND_CARRIED && S_ISDIR(change->staged.mode) && S_ISDIR(entry->base.mode))
        change->staged.mode |= entry->base.mode & S_ISGID;
    if (change->too_deep || is_as_copied(&entry->staged, &change->staged))
        return change->too_deep;
    if (entry->xattrs_copied)
        note_xattrs(stage, change);
    change->unchanged = is_unchanged(stage, change);
    return !change->unchanged || change_may_be_linked(change);
}

static int visit_copy(struct walk *walk, int dir, const char *name, const struct facts *facts, void *context)
{
    struct manifest *manifest = context;
    struct change *entry = changes_find(&manifest->entries, walk->root, walk->path);
    struct change change = walk_change(walk);
    change.staged = *facts;
    change.too_deep = S_ISDIR(facts->mode) && path_is_too_deep(walk->path);
    if (!(entry && entry->stand_in) && is_stand_in(manifest, facts))
        return 0;
    if (entry)
        entry->marked = true;
    bool listed = !entry || compare_with_entry(walk->stage, &change, entry);
    int status = listed ? changes_add(walk->found, &change, walk->error) : 0;
    return status == 0 && S_ISDIR(facts->mode) && !change.too_deep ? walk_folder(walk, dir, name, context) : status;
}

static int load_manifest(const struct stage *stage, struct manifest *manifest, cordon_error *error)
{
    int status = changes_load(stage, COPY_MANIFEST, &manifest->entries, error);
    for (size_t i = 0; status == 0 && i < manifest->entries.count; i++)
        if (manifest->entries.items[i].stand_in)
            status = changes_add(&manifest->stand_ins, &manifest->entries.items[i], error);
    return status;
}

static void manifest_free(struct manifest *manifest)
{
    changes_free(&manifest->entries);
    changes_free(&manifest->stand_ins);
}

int copy_scan(const struct stage *stage, bool idle, struct changes *found, cordon_error *error)
{
    AUTO(manifest_free) struct manifest manifest = { 0 };
    bool present[STAGE_MAX_ROOTS] = { false };
    int status = load_manifest(stage, &manifest, error);
    for (size_t root = 0; status == 0 && root < stage->root_count; root++) {
        struct walk walk = { visit_copy, stage, (uint8_t)root, idle, found, .error = error };
        present[root] = faccessat(stage->dir, layer_path(root, STAGE_TREE).text, F_OK, 0) == 0;
        status = walk_folder(&walk, stage->dir, layer_path(root, STAGE_TREE).text, &manifest);
    }
    for (size_t i = 0; status == 0 && i < manifest.entries.count; i++) {
        const struct change *entry = &manifest.entries.items[i];
        if (!entry->marked && present[entry->root])
            status = changes_add(found, &(struct change){ entry->path, entry->root, .base = entry->base }, error);
    }
    return status;
}
