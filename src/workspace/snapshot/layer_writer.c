#include "workspace/snapshot/layer_writer.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/locate.h"
#include "os/tree_capture.h"
#include "store/state_folder.h"
#include "workspace/guard/rules.h"
#include "workspace/snapshot/layer_entry.h"
#include "workspace/snapshot/layer_stack.h"
#include "workspace/snapshot/stamps.h"

#include <fcntl.h>
#include <string.h>

#define LINKS "links"

enum { FOLDER_BYTES = 4096 };

struct writer {
    const struct layer_task *task;
    struct snapshot_layer *layer;
    struct buffer path; /* inside the sandbox; after a failure, of what failed */
    struct stamps known, seen;
    struct timespec began;
    bool doubts_all;   /* the stamps that it makes */
    struct stat store; /* the folder of all layers, which may lie within the source */
    int links;
};

struct level {
    struct level *outer;
    const char *name;
    unsigned depth;
    struct layer_stack source, base;
    bool is_opaque;
    int target; /* -1 until it is needed */
};

static void level_close(struct level *level)
{
    layer_stack_close(&level->source);
    layer_stack_close(&level->base);
    close_fd(&level->target);
}

static int make_target(struct writer *writer, struct level *level)
{
    if (level->target >= 0)
        return level->target;
    int outer = make_target(writer, level->outer);
    if (outer < 0 || mkdirat(outer, level->name, 0700) < 0 || (level->target = open_folder(outer, level->name)) < 0 ||
        (level->is_opaque && !writer->task->is_flat && tree_capture_make_opaque(level->target) < 0))
        return -1;
    writer->layer->entries++;
    writer->layer->bytes += FOLDER_BYTES;
    return level->target;
}

/* Returns the folder for one more entry. */
static int make_room(struct writer *writer, struct level *level)
{
    writer->layer->entries++;
    return make_target(writer, level);
}

static int hide(struct writer *writer, struct level *level, const char *name)
{
    if (writer->task->is_flat)
        return 0;
    int target = make_room(writer, level);
    return target < 0 ? -1 : tree_capture_make_whiteout(target, name);
}

static int write_absence(struct writer *writer, struct level *level, const struct stack_entry *old)
{
    return old && old->type != S_IFCHR ? hide(writer, level, old->name) : 0;
}

static bool is_closed(const struct level *level, const struct stack_entry *old, mode_t type)
{
    struct stat stored;
    return old && old->type == S_IFREG && type != S_IFDIR &&
           fstatat(level->base.folders[old->layer], old->name, &stored, AT_SYMLINK_NOFOLLOW) == 0 &&
           stored.st_mode == S_IFREG && stored.st_size == 0;
}

static bool is_closed_folder(const struct level *level, const struct stack_entry *old)
{
    AUTO(layer_stack_close) struct layer_stack stored = { 0 };
    AUTO(stack_listing_free) struct stack_listing listing = { 0 };
    return old && old->type == S_IFDIR && layer_stack_enter(&level->base, old->name, &stored) == 0 &&
           stored.is_opaque && layer_stack_list(&stored, &listing) == 0 && listing.count == 0;
}

/* The name stays, so that a mount has its place and git does not take the file for deleted. */
static int write_closed(struct writer *writer, struct level *level, const struct source_entry *source,
                        const struct stack_entry *old)
{
    mode_t type = source->status.st_mode & S_IFMT;
    if (writer->task->omits_closed)
        return write_absence(writer, level, old);
    if (type == S_IFDIR ? is_closed_folder(level, old) : is_closed(level, old, type))
        return 0;
    int target = make_room(writer, level);
    return target < 0 ? -1 : layer_entry_make_closed(source, target);
}

static bool is_out_of_sight(const struct writer *writer, const struct stat *status)
{
    const char *path = writer->path.data;
    return strings_contain(&writer->task->covered, path) ||
           (status->st_ino == writer->store.st_ino && status->st_dev == writer->store.st_dev) ||
           rules_match(&writer->task->rules, path, status->st_mode & S_IFMT).kind == GUARD_DENIED;
}

static bool is_as_generated(const struct writer *writer, const struct source_entry *source)
{
    const struct strings *pairs = &writer->task->generated;
    for (size_t i = 0; i + 1 < pairs->count; i += 2)
        if (strcmp(pairs->items[i], writer->path.data) == 0)
            return layer_entry_holds(source, pairs->items[i + 1]);
    return false;
}

/* The host may have put something else there since it was looked at. */
static int open_file(const struct writer *writer, struct source_entry *source)
{
    if ((source->fd = tree_capture_open(source->dir, source->name)) < 0 || fstat(source->fd, &source->status) < 0)
        return -1;
    layer_entry_adjust(writer->task, &source->status);
    errno = ENOENT;
    return S_ISREG(source->status.st_mode) ? 0 : -1;
}

static void source_close(struct source_entry *source)
{
    close_fd(&source->fd);
}

/* Only a stamp can tell that a file's other names are still the same ones. */
static bool is_stored(const struct level *level, const struct source_entry *source, const struct stack_entry *old,
                      enum stamp_verdict verdict)
{
    bool may_be_relinked = S_ISREG(source->status.st_mode) && source->status.st_nlink > 1 && verdict == STAMP_UNKNOWN;
    return old && !may_be_relinked && layer_entry_is_stored(source, level->base.folders[old->layer], old->name);
}

static int write_file(struct writer *writer, struct level *level, struct source_entry *source,
                      const struct stack_entry *old)
{
    bool is_regular = S_ISREG(source->status.st_mode);
    struct stamp stamp = stamp_of(writer->path.data, &source->status);
    enum stamp_verdict verdict = is_regular && old && old->type == S_IFREG ? stamps_judge(&writer->known, stamp) : 0;
    if (verdict == STAMP_UNTOUCHED) {
        stamps_add(&writer->seen, stamp, false);
        return 0;
    }
    if (is_regular && open_file(writer, source) < 0)
        return -1;
    if (is_regular && is_as_generated(writer, source))
        return write_absence(writer, level, old);
    if (is_regular)
        stamps_add(&writer->seen, stamp,
                   writer->doubts_all || stamp_is_too_recent(&source->status, writer->began) ||
                       tree_capture_may_have_writer(source->fd));
    if (is_stored(level, source, old, verdict))
        return 0;
    int target = make_room(writer, level);
    return target < 0 ? -1 : layer_entry_copy(source, target, writer->links, &writer->layer->bytes);
}

static int write_entries(struct writer *writer, struct level *level);

/* Where the source has become opaque, nothing that the base has there counts any longer. */
static int open_level(struct level *level, const struct stack_entry *old)
{
    if (level->depth > LAYER_MAX_DEPTH) {
        errno = ELOOP;
        return -1;
    }
    if (layer_stack_enter(&level->outer->source, level->name, &level->source) < 0 ||
        (old && layer_stack_enter(&level->outer->base, level->name, &level->base) < 0))
        return -1;
    level->is_opaque = level->source.is_opaque && !(level->base.count && level->base.is_opaque);
    if (level->is_opaque)
        layer_stack_close(&level->base);
    errno = ENOENT;
    return level->source.count ? 0 : -1;
}

static int write_folder(struct writer *writer, struct level *outer, const struct source_entry *named,
                        const struct stack_entry *old)
{
    AUTO(level_close) struct level level = { outer, named->name, outer->depth + 1, .target = -1 };
    if (open_level(&level, old) < 0 || write_entries(writer, &level) < 0)
        return -1;
    struct source_entry source = *named;
    source.fd = level.source.folders[0];
    if (level.target < 0 && level.base.count && layer_entry_is_stored(&source, level.base.folders[0], "."))
        return 0;
    return make_target(writer, &level) < 0 ? -1 : layer_entry_set_attributes(&source, level.target);
}

static int write_entry(struct writer *writer, struct level *level, const struct stack_entry *entry,
                       const struct stack_entry *old)
{
    AUTO(source_close) struct source_entry source = { level->source.folders[entry->layer], entry->name, .fd = -1 };
    if (entry->type == S_IFCHR)
        return old && old->type == S_IFCHR ? 0 : hide(writer, level, entry->name);
    int status = fstatat(source.dir, source.name, &source.status, AT_SYMLINK_NOFOLLOW);
    if (status == 0 && (source.status.st_mode & S_IFMT) != entry->type)
        return write_absence(writer, level, old);
    layer_entry_adjust(writer->task, &source.status);
    if (status == 0 && is_out_of_sight(writer, &source.status))
        return write_closed(writer, level, &source, old);
    uint64_t entries = writer->layer->entries;
    if (status == 0)
        status = entry->type == S_IFDIR ? write_folder(writer, level, &source, old)
                                        : write_file(writer, level, &source, old);
    if (status == 0 || !writer->task->is_hosts || writer->layer->entries != entries)
        return status;
    if (errno == EACCES && source.status.st_mode)
        return write_closed(writer, level, &source, old);
    return errno == ENOENT || errno == EACCES ? write_absence(writer, level, old) : -1;
}

/* Both listings are sorted, and so are walked side by side. */
static int write_entries(struct writer *writer, struct level *level)
{
    AUTO(stack_listing_free) struct stack_listing now = { 0 };
    AUTO(stack_listing_free) struct stack_listing before = { 0 };
    size_t length = writer->path.size;
    if (layer_stack_list(&level->source, &now) < 0 || layer_stack_list(&level->base, &before) < 0)
        return -1;
    for (size_t i = 0, j = 0; i < now.count || j < before.count;) {
        int order = i == now.count ? 1 : j == before.count ? -1 : strcmp(now.entries[i].name, before.entries[j].name);
        buffer_add_text(&writer->path, "/");
        buffer_add_text(&writer->path, order <= 0 ? now.entries[i].name : before.entries[j].name);
        const struct stack_entry *entry = order <= 0 ? &now.entries[i++] : NULL;
        const struct stack_entry *old = order >= 0 ? &before.entries[j++] : NULL;
        if (writer->path.failed ||
            (entry ? write_entry(writer, level, entry, old) : write_absence(writer, level, old)) < 0)
            return -1;
        buffer_truncate(&writer->path, length);
    }
    return 0;
}

static int open_top(struct writer *writer, int layers, const int *fds, struct level *top)
{
    const struct layer_task *task = writer->task;
    int folder = fds[TASK_FD_TARGET];
    top->source.is_plain = !task->is_upper_layer;
    if (fstat(layers, &writer->store) < 0 || layer_stack_add(&top->source, open_folder(fds[TASK_FD_SOURCE], ".")) < 0 ||
        layer_stack_add_layers(&top->source, layers, task->beneath.layers, task->beneath.layer_count) < 0 ||
        layer_stack_add_layers(&top->base, layers, task->base.layers, task->base.layer_count) < 0)
        return -1;
    if (mkdirat(folder, LINKS, 0700) < 0 || (writer->links = open_folder(folder, LINKS)) < 0 ||
        mkdirat(folder, LAYER_TREE, 0700) < 0)
        return -1;
    return top->target = open_folder(folder, LAYER_TREE);
}

/* An overlay takes its top's mode from the upper layer, but whoever mounts it must be able to read this one. */
static int finish_top(const struct writer *writer, const struct level *top, int folder)
{
    struct source_entry source = { .fd = top->source.folders[0] };
    if (remove_tree(folder, LINKS) < 0 || fstat(source.fd, &source.status) < 0)
        return -1;
    layer_entry_adjust(writer->task, &source.status);
    source.status.st_mode |= S_IRWXU | S_IROTH | S_IXOTH;
    return layer_entry_set_attributes(&source, top->target);
}

static int explain_failure(const struct writer *writer, cordon_error *error)
{
    if (errno == ENOSPC || errno == EDQUOT)
        return state_folder_fail(error, "store the snapshot");
    AUTO_FREE char *path = text_printable(writer->path.size && !writer->path.failed ? writer->path.data : "/");
    if (errno == ELOOP)
        return fail(error, CORDON_ERROR_LIMIT, "cannot store '%.200s': a snapshot's folders nest at most %d deep", path,
                    LAYER_MAX_DEPTH);
    if (errno == ENOTSUP)
        return fail(error, CORDON_ERROR_REFUSED,
                    "cannot store '%.1000s': the state folder's file system lacks extended attributes; set "
                    "CORDON_STATE_DIR to a folder on ext4, XFS or Btrfs",
                    path);
    return fail_errno(error, "store '%.1000s'", path);
}

static void writer_free(struct writer *writer)
{
    buffer_free(&writer->path);
    stamps_free(&writer->known);
    stamps_free(&writer->seen);
    close_fd(&writer->links);
}

int layer_write(const struct layer_task *task, int layers, const int *fds, struct snapshot_layer *layer,
                cordon_error *error)
{
    AUTO(writer_free) struct writer writer = { task, layer, .began = clock_file_time(), .links = -1 };
    AUTO(level_close) struct level top = { .target = -1 };
    buffer_add_text(&writer.path, strcmp(task->path, "/") == 0 ? "" : task->path);
    writer.doubts_all = tree_capture_misses_mappings(fds[TASK_FD_SOURCE]);
    stamps_load(&writer.known, fds[TASK_FD_OLD_STAMPS]);
    if (open_top(&writer, layers, fds, &top) < 0 || write_entries(&writer, &top) < 0 ||
        finish_top(&writer, &top, fds[TASK_FD_TARGET]) < 0)
        return explain_failure(&writer, error);
    stamps_save(&writer.seen, fds[TASK_FD_NEW_STAMPS]);
    return 0;
}
