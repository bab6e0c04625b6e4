#include "workspace/stage/folder.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/locate.h"
#include "os/places.h"
#include "store/store.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#define DESCRIPTION "stage"

enum {
    DESCRIPTION_MAX_BYTES = 16 << 20,
    ENDING_PATIENCE_MS = 1000,
    RETRY_US = 2000,
};

struct stage_path pending_path(const char *id, const char *suffix)
{
    struct stage_path path;
    text_print(path.text, sizeof(path.text), STAGE_PENDING "/%s.%s", id, suffix);
    return path;
}

struct stage_path layer_path(size_t root, const char *name)
{
    struct stage_path path;
    text_print(path.text, sizeof(path.text), "%zu/%s", root, name);
    return path;
}

struct stage *stage_new(cordon_error *error)
{
    struct stage *stage = malloc(sizeof(*stage));
    if (stage)
        *stage = (struct stage){ .stages = -1, .dir = -1, .description = -1, .first_index = -1 };
    else
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    return stage;
}

void stage_free(struct stage *stage)
{
    if (!stage)
        return;
    for (size_t i = 0; i < stage->root_count; i++) {
        free(stage->roots[i].path);
        free(stage->roots[i].layer);
        close_fd(&stage->roots[i].host);
    }
    strings_free(&stage->protected);
    strings_free(&stage->unprotected);
    strings_free(&stage->hidden);
    free(stage->shown_at);
    free(stage->only_file);
    free(stage->folder);
    free(stage->first_index_path);
    /* A child that another thread has just forked shares these, so closing alone might not drop their locks. */
    flock(stage->description, LOCK_UN);
    stage_unlock(stage);
    close_fd(&stage->first_index);
    close_fd(&stage->description);
    close_fd(&stage->dir);
    close_fd(&stage->stages);
    free(stage);
}

void stored_begin(struct buffer *out, const char *kind)
{
    buffer_put_string(out, kind);
    buffer_put_u32(out, STAGE_FORMAT_VERSION);
}

int stored_check(struct cursor *bytes, const char *kind, cordon_error *error)
{
    bool is_kind = strcmp(cursor_string(bytes), kind) == 0;
    uint32_t version = cursor_u32(bytes);
    if (!is_kind || bytes->failed)
        return fail(error, CORDON_ERROR_PROTOCOL, "the stage's own files are damaged");
    if (version != STAGE_FORMAT_VERSION)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "the stage has format version %u, and this Cordon knows only %d",
                    version, STAGE_FORMAT_VERSION);
    return 0;
}

void time_put(struct buffer *out, struct timespec time)
{
    buffer_put_u64(out, (uint64_t)time.tv_sec);
    buffer_put_u32(out, (uint32_t)time.tv_nsec);
}

struct timespec time_get(struct cursor *bytes)
{
    struct timespec time = { .tv_sec = (time_t)cursor_u64(bytes) };
    time.tv_nsec = cursor_u32(bytes);
    return time;
}

int time_compare(struct timespec a, struct timespec b)
{
    if (a.tv_sec != b.tv_sec)
        return a.tv_sec < b.tv_sec ? -1 : 1;
    return (a.tv_nsec > b.tv_nsec) - (a.tv_nsec < b.tv_nsec);
}

static int open_stages(struct stage *stage, cordon_error *error)
{
    char path[PATH_MAX];
    AUTO_CLOSE int state = state_open(error);
    if (state < 0)
        return state;
    stage->stages = open_folder(state, STAGES);
    if (stage->stages < 0 && errno == ENOENT && (mkdirat(state, STAGES, 0700) == 0 || errno == EEXIST))
        stage->stages = open_folder(state, STAGES);
    if (stage->stages < 0)
        return state_fail(error, "open the folder for stages");
    char real[PATH_MAX];
    if (place_state(path, NULL) < 0 || !realpath(path, real))
        return fail_errno(error, "find the state folder");
    stage->folder = text_format("%s/" STAGES "/%s", real, stage->id);
    return stage->folder ? 0 : fail_memory(error);
}

/* A sweep takes a description with no lock for abandoned, so it may remove this one just before it has its lock. */
static int begin_description(struct stage *stage)
{
    struct stat status = { 0 };
    while (status.st_nlink == 0) {
        close_fd(&stage->description);
        stage->description = openat(stage->stages, pending_path(stage->id, STAGE_UNFINISHED).text,
                                    O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (stage->description < 0 || TEMP_FAILURE_RETRY(flock(stage->description, LOCK_EX)) < 0 ||
            fstat(stage->description, &status) < 0)
            return -1;
    }
    return 0;
}

/* The description is written among the pending files and moved into the folder when the stage is established. */
int stage_make_folder(struct stage *stage, cordon_error *error)
{
    int status = open_stages(stage, error);
    if (status < 0)
        return status;
    AUTO(buffer_free) struct buffer header = { 0 };
    stored_begin(&header, "cordon stage");
    stage->written_here = true;
    (void)mkdirat(stage->stages, STAGE_PENDING, 0700);
    if (begin_description(stage) < 0 || write_all(stage->description, header.data, header.size) < 0 ||
        mkdirat(stage->stages, stage->id, 0700) < 0 || (stage->dir = open_folder(stage->stages, stage->id)) < 0)
        return state_fail(error, "make the stage");
    return 0;
}

int stage_describe(struct stage *stage, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_u8(&body, stage->kind);
    time_put(&body, stage->created);
    buffer_put_u8(&body, (uint8_t)stage->root_count);
    for (size_t i = 0; i < stage->root_count; i++) {
        buffer_put_string(&body, stage->roots[i].path);
        buffer_put_u64(&body, stage->roots[i].inode);
        time_put(&body, stage->roots[i].born);
    }
    buffer_put_strings(&body, &stage->protected);
    buffer_put_strings(&body, &stage->unprotected);
    if (body.failed)
        return fail_memory(error);
    if (write_all(stage->description, body.data, body.size) < 0 ||
        renameat(stage->stages, pending_path(stage->id, STAGE_UNFINISHED).text, stage->dir, DESCRIPTION) < 0)
        return state_fail(error, "describe the stage");
    stage->established = true;
    return 0;
}

static int read_description(struct stage *stage, cordon_error *error)
{
    AUTO(buffer_free) struct buffer stored = { 0 };
    if (read_all(stage->description, DESCRIPTION_MAX_BYTES, &stored) < 0)
        return fail_errno(error, "read stage %s", stage->id);
    struct cursor bytes = cursor_over(stored.data, stored.size);
    int status = stored_check(&bytes, "cordon stage", error);
    if (status < 0)
        return status;
    stage->kind = cursor_u8(&bytes);
    stage->created = time_get(&bytes);
    size_t root_count = cursor_u8(&bytes);
    while (stage->root_count < root_count && stage->root_count < STAGE_MAX_ROOTS) {
        struct stage_root *root = &stage->roots[stage->root_count++];
        *root = (struct stage_root){ .path = strdup(cursor_string(&bytes)), .host = -1 };
        root->inode = cursor_u64(&bytes);
        root->born = time_get(&bytes);
        bytes.failed |= !root->path;
    }
    cursor_strings(&bytes, &stage->protected);
    cursor_strings(&bytes, &stage->unprotected);
    if (bytes.failed || bytes.left || root_count == 0 || root_count > STAGE_MAX_ROOTS || stage->kind > KIND_CARRIED)
        return fail(error, CORDON_ERROR_PROTOCOL, "the stage's own files are damaged");
    return 0;
}

static int lock_within(int fd, unsigned patience_ms)
{
    for (uint64_t deadline_ms = clock_now_ms() + patience_ms; flock(fd, LOCK_EX | LOCK_NB) < 0; usleep(RETRY_US))
        if (errno != EWOULDBLOCK || clock_now_ms() >= deadline_ms)
            return -1;
    return 0;
}

int stage_lock(const struct stage *stage, unsigned patience_ms, cordon_error *error)
{
    if (lock_within(stage->dir, patience_ms) == 0)
        return 0;
    if (errno != EWOULDBLOCK)
        return fail_errno(error, "lock stage %s", stage->id);
    return fail(error, CORDON_ERROR_CONFLICT, "stage %s is in use by another diff or commit", stage->id);
}

int stage_lock_commits(const struct stage *stage, unsigned patience_ms, cordon_error *error)
{
    if (lock_within(stage->stages, patience_ms) == 0)
        return 0;
    if (errno != EWOULDBLOCK)
        return fail_errno(error, "lock out other commits");
    return fail(error, CORDON_ERROR_CONFLICT, "another commit is still at work after %u s", patience_ms / 1000);
}

void stage_unlock_commits(const struct stage *stage)
{
    flock(stage->stages, LOCK_UN);
}

void stage_unlock(const struct stage *stage)
{
    flock(stage->dir, LOCK_UN);
}

static int no_stage(const struct stage *stage, cordon_error *error)
{
    if (errno != ENOENT)
        return fail_errno(error, "open stage %s", stage->id);
    return fail(error, CORDON_ERROR_NOT_FOUND,
                "%s has no stage: it was started without --stage, or has been committed or discarded", stage->id);
}

static int open_existing(struct stage *stage, unsigned flags, cordon_error *error)
{
    int status = open_stages(stage, error);
    if (status < 0)
        return status;
    if ((stage->dir = open_folder(stage->stages, stage->id)) < 0)
        return no_stage(stage, error);
    if ((status = stage_lock(stage, flags & OPEN_AT_ONCE ? 0 : STAGE_PATIENCE_MS, error)) < 0)
        return status;
    if ((stage->description = openat(stage->dir, DESCRIPTION, O_RDONLY | O_CLOEXEC)) < 0)
        return no_stage(stage, error);
    stage->established = true;
    status = read_description(stage, error);
    return flags & OPEN_EVEN_DAMAGED ? 0 : status;
}

struct stage *stage_open(const char *id, unsigned flags, cordon_error *error)
{
    AUTO_STAGE *stage = stage_new(error);
    if (!stage)
        return NULL;
    text_print(stage->id, sizeof(stage->id), "%s", id);
    return open_existing(stage, flags, error) < 0 ? NULL : take_pointer(&stage);
}

bool stage_in_use(const struct stage *stage)
{
    AUTO_CLOSE int fd = openat(stage->dir, DESCRIPTION, O_RDONLY | O_CLOEXEC);
    bool held = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0;
    flock(fd, LOCK_UN);
    return held || faccessat(stage->dir, STAGE_AWAY, F_OK, 0) == 0;
}

int stage_require_idle(const struct stage *stage, cordon_error *error)
{
    for (uint64_t deadline_ms = clock_now_ms() + ENDING_PATIENCE_MS; stage_in_use(stage);) {
        if (clock_now_ms() >= deadline_ms)
            return fail(error, CORDON_ERROR_CONFLICT,
                        "stage %s is still in use: let its command end, or destroy its sandbox first", stage->id);
        stage_unlock(stage); /* the keeper needs it in order to finish */
        usleep(RETRY_US);
        int status = stage_lock(stage, STAGE_PATIENCE_MS, error);
        if (status < 0)
            return status;
    }
    return faccessat(stage->dir, DESCRIPTION, F_OK, 0) < 0 ? no_stage(stage, error) : 0;
}

/* The folder is the truth. Should its record be out of reach, the next use of the id puts that right. */
void stage_note(const char *id, bool staged, const char *event)
{
    AUTO_STORE struct store *store = store_open(NULL);
    if (store)
        store_set_staged(store, id, staged, event, "adm", NULL);
}

/* Without its description it is no stage any more, and a sweep finishes the removal should this be killed. */
int stage_remove(struct stage *stage, const char *event, cordon_error *error)
{
    struct stage_path unfinished = pending_path(stage->id, STAGE_UNFINISHED);
    if (stage->established) {
        flock(stage->description, LOCK_EX | LOCK_NB);
        if (renameat(stage->dir, DESCRIPTION, stage->stages, unfinished.text) < 0 &&
            unlinkat(stage->dir, DESCRIPTION, 0) < 0)
            return fail_errno(error, "remove stage %s", stage->id);
    }
    if (stage->dir >= 0 && remove_tree(stage->stages, stage->id) < 0)
        return fail_errno(error, "remove '%s'", stage->folder);
    if (stage->dir < 0 && stage->description >= 0)
        unlinkat(stage->stages, stage->id, AT_REMOVEDIR); /* it may have been made and then not opened */
    if (stage->established)
        stage_note(stage->id, false, event);
    if (stage->description >= 0)
        unlinkat(stage->stages, unfinished.text, 0);
    return 0;
}

void stage_reclaim(int stages, const char *id)
{
    struct stage_path unfinished = pending_path(id, STAGE_UNFINISHED);
    struct stat locked;
    struct stat named;
    AUTO_CLOSE int fd = openat(stages, unfinished.text, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &locked) < 0)
        return;
    /* Its maker may have established it and gone since it was opened here. */
    if (fstatat(stages, unfinished.text, &named, 0) < 0 || named.st_ino != locked.st_ino || remove_tree(stages, id) < 0)
        return;
    if (locked.st_size > 0) /* otherwise its maker may be alive, and about to begin again */
        stage_note(id, false, NULL);
    unlinkat(stages, unfinished.text, 0);
}

/* A device's number may change at a reboot and an inode's may be used again, so the time of birth tells folders apart.
 */
static int identify(const char *path, struct stage_root *root)
{
    struct statx status;
    root->host = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root->host < 0 || statx(root->host, "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &status) < 0)
        return -1;
    root->inode = status.stx_ino;
    if (status.stx_mask & STATX_BTIME)
        root->born = (struct timespec){ status.stx_btime.tv_sec, status.stx_btime.tv_nsec };
    return 0;
}

int stage_add_root(struct stage *stage, const char *path, cordon_error *error)
{
    struct stage_root *root = &stage->roots[stage->root_count++];
    *root = (struct stage_root){ .path = strdup(path), .host = -1 };
    return !root->path || identify(path, root) < 0 ? fail_errno(error, "stage '%s'", path) : 0;
}

int stage_find_roots(struct stage *stage, cordon_error *error)
{
    for (struct stage_root *root = stage->roots; root < stage->roots + stage->root_count; root++) {
        struct stage_root found = { .host = -1 };
        int status = identify(root->path, &found);
        close_fd(&root->host);
        root->host = found.host;
        if (status < 0 && errno != ENOENT && errno != ENOTDIR)
            return fail_errno(error, "open '%s'", root->path);
        if (status < 0 || found.inode != root->inode || time_compare(found.born, root->born) != 0)
            return fail(error, CORDON_ERROR_CONFLICT,
                        "the workspace%s '%s' has been moved, removed or replaced; move it back to use stage %s, which "
                        "is kept",
                        root == stage->roots ? "" : "'s repository", root->path, stage->id);
    }
    return 0;
}
