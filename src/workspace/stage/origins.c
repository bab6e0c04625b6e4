#include "workspace/stage/origins.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/filesystem.h"
#include "os/folder_watch.h"
#include "os/loop.h"
#include "workspace/journal/stored.h"

#include <fcntl.h>
#include <string.h>

enum {
    START_DELAY_MS = 10, /* closing a folder watch takes longer than a short command */
    LOG_MAX_BYTES = 64 << 20,
    MAX_FOLDERS = 8192, /* the user's editors draw on the same quota */
    CATCH_UP_MAX_READS = 512,
};

struct watched_folder {
    char *path; /* empty for a root */
    uint8_t root;
};

struct origins {
    const struct stage *stage;
    struct loop *loop;
    struct timer start;
    struct watch events;
    int watcher, log;
    struct watched_folder *folders; /* by folder_watch_add's id */
    size_t folder_count;
    struct buffer unwritten;
    size_t logged_bytes;
};

static void watch_folder(struct origins *origins, uint8_t root, const char *path, unsigned depth);

static bool is_full(const struct origins *origins)
{
    return origins->logged_bytes + origins->unwritten.size + PATH_MAX + NAME_MAX + 16 > LOG_MAX_BYTES;
}

static bool changed_since_birth(const struct stage *stage, int host_folder, const struct file_birth *staged)
{
    struct file_state folder;
    return file_state_at(host_folder, ".", &folder) < 0 ||
           file_time_compare(folder.modified, staged->has_time ? staged->time : stage->created) > 0;
}

/* Returns whether both sides have a folder there. */
static bool log_origin(struct origins *origins, const struct change *change)
{
    AUTO_LOCATION upper = NO_LOCATION;
    AUTO_LOCATION lower = NO_LOCATION;
    struct file_birth staged;
    struct file_state host;
    if (change_locate_staged(origins->stage->roots, change, &upper) < 0 ||
        filesystem_birth(upper.dir, upper.name, &staged) < 0 ||
        change_locate_host(origins->stage->roots, change, &lower) < 0 ||
        file_state_at(lower.dir, lower.name, &host) < 0)
        return false;
    if (!host.mode && changed_since_birth(origins->stage, lower.dir, &staged))
        host.inode = ORIGIN_INODE_UNKNOWN;
    buffer_put_u8(&origins->unwritten, change->root);
    buffer_put_string(&origins->unwritten, change->path);
    buffer_put_u64(&origins->unwritten, host.inode);
    return S_ISDIR(host.mode) && S_ISDIR(staged.mode);
}

static void note_name(struct origins *origins, uint8_t root, const char *folder, const char *name, unsigned depth)
{
    AUTO_FREE char *path = is_full(origins) ? NULL : text_format("%s%s%s", folder, folder[0] ? "/" : "", name);
    if (path && log_origin(origins, &(struct change){ .path = path, .root = root }) && depth < STAGE_MAX_DEPTH)
        watch_folder(origins, root, path, depth + 1);
}

/* A folder that was renamed keeps its id, and gets its new path here. */
static void add_watch(struct origins *origins, int dir, uint8_t root, const char *path)
{
    int number =
        origins->folder_count < MAX_FOLDERS ? folder_watch_add(origins->watcher, dir, NULL, FOLDER_WATCH_ADDED) : -1;
    while (number >= 0 && origins->folder_count <= (size_t)number)
        if (!array_append(&origins->folders, &origins->folder_count, sizeof(*origins->folders)))
            return;
    if (number < 0)
        return;
    free(origins->folders[number].path);
    origins->folders[number] = (struct watched_folder){ strdup(path), root };
}

static DIR *list_upper(const struct stage *stage, uint8_t root, const char *path)
{
    AUTO_LOCATION at = NO_LOCATION;
    const struct change folder = { .path = (char *)(path[0] ? path : "."), .root = root };
    return change_locate_staged(stage->roots, &folder, &at) < 0 ? NULL : listing_open(at.dir, at.name);
}

static void watch_folder(struct origins *origins, uint8_t root, const char *path, unsigned depth)
{
    AUTO_CLOSEDIR DIR *listing = list_upper(origins->stage, root, path);
    if (listing)
        add_watch(origins, dirfd(listing), root, path);
    for (struct dirent *entry; listing && !is_full(origins) && (entry = listing_next(listing));)
        note_name(origins, root, path, entry->d_name, depth);
}

static void watch_roots(struct origins *origins)
{
    for (size_t root = 0; root < origins->stage->root_count; root++)
        watch_folder(origins, (uint8_t)root, "", 0);
}

/* Nothing may follow a record that was cut short. */
static void write_log(struct origins *origins)
{
    struct buffer *unwritten = &origins->unwritten;
    bool failed = unwritten->failed || write_all(origins->log, unwritten->data, unwritten->size) < 0;
    origins->logged_bytes = failed ? LOG_MAX_BYTES : origins->logged_bytes + unwritten->size;
    buffer_free(unwritten);
    if (is_full(origins))
        watch_stop(&origins->events);
}

static void on_change(void *owner, const struct folder_change *change)
{
    struct origins *origins = owner;
    if (change->overflowed)
        watch_roots(origins);
    if (!change->name || (size_t)change->id >= origins->folder_count || !origins->folders[change->id].path)
        return;
    note_name(origins, origins->folders[change->id].root, origins->folders[change->id].path, change->name, 0);
}

/* Returns whether there were any. */
static bool read_events(struct origins *origins)
{
    bool any = folder_watch_read(origins->watcher, on_change, origins) > 0;
    write_log(origins);
    return any;
}

static void on_events(void *owner, short revents)
{
    (void)revents;
    read_events(owner);
}

static void on_start(void *owner)
{
    struct origins *origins = owner;
    origins->log = openat(origins->stage->dir, STAGE_ORIGINS, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (origins->log < 0 || (origins->watcher = folder_watch_open()) < 0)
        return;
    watch_set(origins->loop, &origins->events, origins->watcher, POLLIN);
    stored_put_header(&origins->unwritten, "cordon origins");
    watch_roots(origins);
    write_log(origins);
}

int stage_watch_origins(struct stage *stage, struct loop *loop, cordon_error *error)
{
    struct origins *origins = malloc(sizeof(*origins));
    if (!origins)
        return fail_memory(error);
    *origins = (struct origins){ .stage = stage,
                                 .loop = loop,
                                 .start = { .due = on_start, .owner = origins },
                                 .events = { .ready = on_events, .owner = origins },
                                 .watcher = -1,
                                 .log = -1 };
    stage->origins = origins;
    timer_start(loop, &origins->start, START_DELAY_MS);
    return 0;
}

void origins_stop(struct stage *stage)
{
    AUTO_FREE struct origins *origins = take_pointer(&stage->origins);
    if (!origins)
        return;
    timer_stop(&origins->start);
    watch_stop(&origins->events);
    close_fd(&origins->watcher);
    close_fd(&origins->log);
    for (size_t i = 0; i < origins->folder_count; i++)
        free(origins->folders[i].path);
    free(origins->folders);
}

/* A name that the host had at any time is not a new one. */
static void merge_repeats(struct changes *origins)
{
    changes_sort(origins);
    for (size_t i = origins->count; i-- > 1;) {
        struct change *kept = &origins->items[i - 1];
        const struct change *repeat = &origins->items[i];
        if (!kept->base.inode && kept->root == repeat->root && text_equal(kept->path, repeat->path))
            kept->base.inode = repeat->base.inode;
    }
    changes_drop_repeats(origins);
}

int origins_load(const struct stage *stage, struct changes *origins, cordon_error *error)
{
    AUTO(buffer_free) struct buffer stored = { 0 };
    for (int i = 0; stage->origins && stage->origins->watcher >= 0 && i < CATCH_UP_MAX_READS; i++)
        if (!read_events(stage->origins))
            break;
    if (file_read(stage->dir, STAGE_ORIGINS, LOG_MAX_BYTES, &stored) < 0)
        return 0;
    struct cursor bytes = cursor_over(stored.data, stored.size);
    int status = 0;
    for (bool valid = stored_check_header(&bytes, "cordon origins", NULL) == 0; valid && status == 0;) {
        struct change origin = { .root = cursor_u8(&bytes) };
        origin.path = (char *)cursor_string(&bytes);
        origin.base.inode = cursor_u64(&bytes);
        valid = !bytes.failed && origin.path[0] && origins->count < CHANGES_MAX_COUNT;
        status = valid ? changes_add(origins, &origin, error) : 0;
    }
    merge_repeats(origins);
    return status;
}
