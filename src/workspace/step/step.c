#include "workspace/step/step.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/filesystem.h"
#include "os/locate.h"
#include "os/wait.h"
#include "store/state_folder.h"
#include "workspace/journal/stored.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#define MAGIC "cordon step"

enum {
    SUMMARY_OFFSET = sizeof(MAGIC) + sizeof(uint32_t),
    MAX_DESCRIPTION_BYTES = 2 << 20,
    LOCK_TIMEOUT_MS = 60 * 1000,
    ENDING_TIMEOUT_MS = 1000,
    LOCK_RETRY_US = 500,
};

int step_open_folder(cordon_error *error)
{
    AUTO_CLOSE int state = state_folder_open(error);
    if (state < 0)
        return state;
    int steps = open_folder(state, STEPS_FOLDER);
    if (steps < 0 && errno == ENOENT && (mkdirat(state, STEPS_FOLDER, 0700) == 0 || errno == EEXIST))
        steps = open_folder(state, STEPS_FOLDER);
    return steps < 0 ? state_folder_fail(error, "open the folder of steps in the state folder") : steps;
}

int step_lock_within(int fd, int operation, unsigned timeout_ms)
{
    for (uint64_t deadline_ms = clock_now_ms() + timeout_ms; flock(fd, operation | LOCK_NB) < 0; wait_us(LOCK_RETRY_US))
        if (errno != EWOULDBLOCK || clock_now_ms() >= deadline_ms)
            return -1;
    return 0;
}

static void put_summary(struct buffer *out, const struct step_summary *summary)
{
    buffer_put_u64(out, summary->bytes);
    buffer_put_u32(out, summary->lost_count);
    buffer_put_u32(out, summary->lost_cause);
    buffer_put_u32(out, summary->cut_cause);
    buffer_put_u64(out, (uint64_t)summary->ended_us);
    buffer_put_u8(out, summary->is_whole_undo);
}

static void get_summary(struct cursor *bytes, struct step_summary *summary)
{
    summary->bytes = cursor_u64(bytes);
    summary->lost_count = cursor_u32(bytes);
    summary->lost_cause = cursor_u32(bytes);
    summary->cut_cause = cursor_u32(bytes);
    summary->ended_us = (int64_t)cursor_u64(bytes);
    summary->is_whole_undo = cursor_u8(bytes);
}

static void put_description(struct buffer *out, const struct step *step)
{
    buffer_put_string(out, MAGIC);
    buffer_put_u32(out, STEP_FORMAT_VERSION);
    put_summary(out, &step->summary);
    buffer_put_u8(out, step->kind);
    buffer_put_u64(out, (uint64_t)step->began_us);
    buffer_put_string(out, step->sandbox);
    buffer_put_string(out, step->target);
    buffer_put_string(out, step->workspace);
    buffer_put_string(out, step->label);
    buffer_put_u8(out, (uint8_t)step->root_count);
    for (size_t i = 0; i < step->root_count; i++) {
        buffer_put_string(out, step->roots[i].path);
        buffer_put_u64(out, step->root_ids[i].inode);
        stored_put_time(out, step->root_ids[i].born);
        buffer_put_string(out, step->root_ids[i].only_name);
    }
}

int step_add_root(struct step *step, const char *path, const struct step_root_id *id)
{
    size_t id_count = step->root_count;
    struct step_root_id *known = array_append(&step->root_ids, &id_count, sizeof(*known));
    struct change_root *root = known ? array_append(&step->roots, &step->root_count, sizeof(*root)) : NULL;
    if (!root)
        return -1;
    *known = *id;
    *root = (struct change_root){ .path = path ? strdup(path) : NULL, .host = -1, .staged_dir = -1 };
    return path && !root->path ? -1 : 0;
}

static bool get_id(struct cursor *bytes, char id[STEP_ID_SIZE])
{
    const char *text = cursor_string(bytes);
    return (!text[0] || sandbox_id_valid(text)) && text_print(id, STEP_ID_SIZE, "%s", text);
}

static bool get_description(struct cursor *bytes, struct step *step)
{
    get_summary(bytes, &step->summary);
    step->kind = cursor_u8(bytes);
    step->began_us = (int64_t)cursor_u64(bytes);
    if (step->kind > STEP_COMMIT || !get_id(bytes, step->sandbox) || !get_id(bytes, step->target) ||
        !(step->workspace = strdup(cursor_string(bytes))) || !(step->label = strdup(cursor_string(bytes))))
        return false;
    for (size_t left = cursor_u8(bytes); left > 0; left--) {
        const char *path = cursor_string(bytes);
        struct step_root_id id = { .inode = cursor_u64(bytes) };
        id.born = stored_get_time(bytes);
        if (!text_print(id.only_name, sizeof(id.only_name), "%s", cursor_string(bytes)) ||
            step_add_root(step, path[0] == '/' ? path : NULL, &id) < 0)
            return false;
    }
    return !bytes->failed && step->workspace[0] == '/';
}

static int read_description(struct step *step, cordon_error *error)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    step->description = openat(step->dir, STEP_DESCRIPTION, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (step->description < 0 ? errno != ENOENT : read_all(step->description, MAX_DESCRIPTION_BYTES, &text) < 0)
        return fail_errno(error, "read step %s", step->id);
    struct cursor bytes = cursor_over(text.data, text.size);
    bool is_step = strcmp(cursor_string(&bytes), MAGIC) == 0;
    uint32_t version = cursor_u32(&bytes);
    if (is_step && !bytes.failed && version != STEP_FORMAT_VERSION)
        return fail(error, CORDON_ERROR_UNAVAILABLE,
                    "step %s has format version %u, and this Cordon knows only %d: use the Cordon that made it",
                    step->id, version, STEP_FORMAT_VERSION);
    return is_step && get_description(&bytes, step)
               ? 0
               : fail(error, CORDON_ERROR_PROTOCOL, "the files of step %s are damaged", step->id);
}

static int fail_for_missing(const char *id, cordon_error *error)
{
    return fail(error, CORDON_ERROR_NOT_FOUND, "there is no step %.80s: it may have expired or been discarded", id);
}

static int lock_folder(const struct step *step, int steps, enum step_lock lock, cordon_error *error)
{
    if (step_lock_within(step->dir, lock == STEP_SHARED ? LOCK_SH : LOCK_EX, LOCK_TIMEOUT_MS) < 0)
        return errno == EWOULDBLOCK
                   ? fail(error, CORDON_ERROR_CONFLICT, "step %s is in use by another diff, undo or commit", step->id)
                   : fail_errno(error, "lock step %s", step->id);
    /* Whoever held the lock may have removed it. */
    return faccessat(steps, step->id, F_OK, 0) < 0 ? fail_for_missing(step->id, error) : 0;
}

int step_open_at(struct step *step, int steps, const char *id, enum step_lock lock, cordon_error *error)
{
    if (!sandbox_id_valid(id))
        return fail_for_missing(id, error);
    text_print(step->id, sizeof(step->id), "%s", id);
    if ((step->dir = open_folder(steps, id)) < 0)
        return errno == ENOENT ? fail_for_missing(id, error) : fail_errno(error, "open step %s", id);
    int status = lock == STEP_UNLOCKED ? 0 : lock_folder(step, steps, lock, error);
    return status < 0 ? status : read_description(step, error);
}

int step_open(struct step *step, const char *id, enum step_lock lock, cordon_error *error)
{
    int steps = step_open_folder(error);
    return steps < 0 ? steps : step_open_at(step, step->steps = steps, id, lock, error);
}

void step_close(struct step *step)
{
    for (size_t i = 0; i < step->root_count; i++) {
        free(step->roots[i].path);
        close_fd(&step->roots[i].host);
    }
    free(step->roots);
    free(step->root_ids);
    free(step->workspace);
    free(step->label);
    /* A child that another thread has just forked shares it, so closing alone might not drop the lock. */
    if (step->dir >= 0)
        flock(step->dir, LOCK_UN);
    close_fd(&step->description);
    close_fd(&step->dir);
    close_fd(&step->steps);
    *step = NO_STEP;
}

static bool stays_live(const struct step *step, unsigned timeout_ms)
{
    if (step->summary.ended_us)
        return false;
    if (step_lock_within(step->description, LOCK_SH, timeout_ms) < 0)
        return errno == EWOULDBLOCK;
    flock(step->description, LOCK_UN);
    return false;
}

bool step_is_live(const struct step *step)
{
    return stays_live(step, 0);
}

int step_require_ended(const struct step *step, cordon_error *error)
{
    return stays_live(step, ENDING_TIMEOUT_MS)
               ? fail(error, CORDON_ERROR_CONFLICT, "the command of step %s is still running: wait for it, or end it",
                      step->id)
               : 0;
}

int step_identify_root(int dir, const char *path, struct step_root_id *id)
{
    struct file_birth birth = { 0 };
    int status = filesystem_birth(dir, path, &birth);
    *id = (struct step_root_id){ .inode = birth.inode, .born = birth.time };
    return status;
}

/* A device's number may change at a reboot and an inode's may be used again, so the birth time tells folders apart. */
int step_find_root(struct step *step, size_t index, cordon_error *error)
{
    if (index >= step->root_count || !step->roots[index].path)
        return fail(error, CORDON_ERROR_PROTOCOL, "the files of step %s are damaged", step->id);
    struct change_root *root = &step->roots[index];
    const struct step_root_id *known = &step->root_ids[index];
    struct step_root_id found = { 0 };
    if (root->host >= 0)
        return 0;
    AUTO_CLOSE int host = open(root->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (host < 0 ? errno != ENOENT && errno != ENOTDIR : step_identify_root(host, "", &found) < 0)
        return fail_errno(error, "open '%s'", root->path);
    if (host < 0 || found.inode != known->inode || file_time_compare(found.born, known->born) != 0)
        return fail(error, CORDON_ERROR_CONFLICT,
                    "the folder '%s' has been moved, removed or replaced; move it back to use step %s", root->path,
                    step->id);
    root->host = take_fd(&host);
    return 0;
}

const char *step_label_path(const struct step *step, size_t root, const char *path, char out[2 * PATH_MAX])
{
    const char *top = step->roots[root].path;
    text_print(out, (size_t)2 * PATH_MAX, "%s%s%s", top, path[0] && top[1] ? "/" : "", path);
    const char *relative = path_relative(out, step->workspace);
    return !relative ? out : relative[0] ? relative : ".";
}

int step_open_log(const struct step *step)
{
    return open_regular(step->dir, STEP_LOG);
}

bool step_has_journal(const struct step *step)
{
    return faccessat(step->dir, STEP_JOURNAL, F_OK, 0) == 0;
}

static int write_description(struct step *step)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    put_description(&text, step);
    errno = ENOMEM;
    if (text.failed || (step->dir = open_folder(step->steps, step->id)) < 0)
        return -1;
    step->description = openat(step->dir, STEP_DESCRIPTION, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    /* The lock comes first, so that nobody who can read the description finds the step without it. */
    return step->description < 0 || flock(step->description, LOCK_EX) < 0
               ? -1
               : write_all(step->description, text.data, text.size);
}

static int64_t wall_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int step_create(struct step *step)
{
    step->began_us = wall_us();
    bool has_folder = step->id[0] && mkdirat(step->steps, step->id, 0700) == 0;
    if (!has_folder && (sandbox_id_make(step->id, NULL) < 0 || mkdirat(step->steps, step->id, 0700) < 0))
        return -1;
    if (write_description(step) == 0)
        return 0;
    int cause = errno;
    close_fd(&step->description);
    close_fd(&step->dir);
    remove_tree(step->steps, step->id);
    errno = cause;
    return -1;
}

int step_write_summary(const struct step *step)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    put_summary(&text, &step->summary);
    errno = ENOMEM;
    if (text.failed)
        return -1;
    if (pwrite(step->description, text.data, text.size, SUMMARY_OFFSET) >= 0)
        return 0;
    /* Only its maker has it open for writing. */
    AUTO_CLOSE int fd = errno == EBADF ? openat(step->dir, STEP_DESCRIPTION, O_WRONLY | O_NOFOLLOW | O_CLOEXEC) : -1;
    return fd < 0 || pwrite(fd, text.data, text.size, SUMMARY_OFFSET) < 0 ? -1 : 0;
}

void step_end(struct step *step)
{
    step->summary.ended_us = wall_us();
    step_write_summary(step);
    flock(step->description, LOCK_UN);
}
