#include "workspace/undo/recording.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "store/state_folder.h"
#include "workspace/step/held.h"
#include "workspace/step/quota.h"
#include "workspace/step/saved.h"
#include "workspace/undo/recording_state.h"

#include <fcntl.h>
#include <string.h>

enum {
    STEP_OVERHEAD_BYTES = 8 << 10, /* its folder and its description */
    FILE_OVERHEAD_BYTES = 256,     /* an inode and a name */
    LARGE_FILE_BYTES = 1 << 20,
    /* Reserved at once, and kept: a step that needs no more never goes back to the quota. */
    FIRST_RESERVATION_BYTES = 32 << 10,
    MAX_RESERVATION_BYTES = 64 << 20,
};

static struct recording *new_recording(enum step_kind kind, const char *workspace, const char *label,
                                       const char *sandbox)
{
    struct recording *recording = malloc(sizeof(*recording));
    if (!recording)
        return NULL;
    *recording = (struct recording){ NO_STEP, .used_bytes = STEP_OVERHEAD_BYTES, .refused_bytes = UINT64_MAX,
                                     .folder = NO_LOCATION };
    struct step *step = &recording->step;
    step->kind = kind;
    step->summary.bytes = FIRST_RESERVATION_BYTES;
    text_print(step->sandbox, sizeof(step->sandbox), "%s", sandbox);
    if ((step->workspace = strdup(workspace)) && (step->label = strdup(label)))
        return recording;
    recording_end(recording);
    return NULL;
}

static int store_step(struct recording *recording, cordon_error *error)
{
    int steps = step_open_folder(error);
    if (steps < 0)
        return steps;
    recording->step.steps = steps;
    if (step_create(&recording->step) < 0)
        return state_folder_fail(error, "make a step in the state folder");
    quota_add_step(&recording->step, &recording->limits);
    return 0;
}

/* The sandbox has the folder that was planned, whatever has taken its path since. */
static struct step_root_id identify_root(const struct plan *plan, const char *path)
{
    struct step_root_id id = { 0 };
    if (!path || step_identify_root(AT_FDCWD, path, &id) < 0)
        return id;
    for (const struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++)
        if (entry->source == path && entry->inode != id.inode)
            return (struct step_root_id){ .inode = entry->inode };
    return id;
}

/* A root that is one file is stored as its folder, of which only that name counts. */
static int add_root(struct step *step, const struct plan *plan, const char *path)
{
    char folder[PATH_MAX];
    const struct entry *entry = plan->view.entries;
    while (entry < plan->view.entries + plan->view.count && (!path || entry->source != path))
        entry++;
    bool is_file = entry < plan->view.entries + plan->view.count && S_ISREG(entry->mode) &&
                   text_print(folder, sizeof(folder), "%s", path) && path_to_parent(folder);
    struct step_root_id id = identify_root(plan, is_file ? folder : path);
    if (is_file)
        text_print(id.only_name, sizeof(id.only_name), "%s", path_name(path));
    return step_add_root(step, is_file ? folder : path, &id);
}

struct recording *recording_begin(const struct recording_origin *origin)
{
    const struct plan *plan = origin->plan;
    cordon_error error;
    struct recording *recording =
        new_recording(STEP_COMMAND, plan->workspace, origin->label, plan->one_shot ? "" : plan->id);
    for (size_t i = 0; recording && i < origin->root_count; i++)
        if (add_root(&recording->step, plan, origin->root_paths[i]) < 0)
            recording_end(take_pointer(&recording));
    if (!recording)
        return NULL;
    recording->limits = plan->config.undo;
    if (plan->one_shot && !plan->policy->stage) /* or else the id means the stage */
        memcpy(recording->step.id, plan->id, STEP_ID_SIZE);
    if (store_step(recording, &error) < 0)
        text_print(recording->failure, sizeof(recording->failure), "%s", error.message);
    return recording;
}

static int begin_after(struct recording *recording, const struct step *target, cordon_error *error)
{
    AUTO(config_free) struct config config = { 0 };
    int status = config_load(&config, error);
    if (status < 0)
        return status;
    recording->limits = config.undo;
    memcpy(recording->step.target, target->id, STEP_ID_SIZE);
    for (size_t i = 0; i < target->root_count; i++)
        if (step_add_root(&recording->step, target->roots[i].path, &target->root_ids[i]) < 0)
            return fail_memory(error);
    return store_step(recording, error);
}

struct recording *recording_begin_after(const struct step *target, enum step_kind kind, const char *label,
                                        cordon_error *error)
{
    struct recording *recording = new_recording(kind, target->workspace, label, target->successor_sandbox);
    if ((recording ? begin_after(recording, target, error) : fail_memory(error)) < 0)
        recording_end(take_pointer(&recording));
    return recording;
}

struct step *recording_step(struct recording *recording)
{
    return &recording->step;
}

int recording_open_log(struct recording *recording)
{
    int log = openat(recording->step.dir, STEP_LOG, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (log < 0)
        recording_note_cut(recording, errno);
    return log;
}

void recording_note_cut(struct recording *recording, int cause)
{
    struct step *step = &recording->step;
    if (step->dir >= 0 && !step->summary.cut_cause) {
        step->summary.cut_cause = cause > 0 ? (uint32_t)cause : EIO;
        step_write_summary(step);
    }
    errno = cause;
}

static int find_file(const struct location *at, uint64_t inode, struct stat *status)
{
    if (fstatat(at->dir, at->name, status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    errno = ESTALE;
    return status->st_ino == inode ? 0 : -1;
}

/* The remembered folder may have been moved since, but then the inode is not found in it. */
static int locate_file(struct recording *recording, const struct root_file *file, uint64_t inode, struct stat *status)
{
    struct location *at = &recording->folder;
    const char *name = path_name(file->path);
    size_t length = (size_t)(name - file->path);
    errno = EINVAL;
    if (file->path[0] && !held_path_is_clean(file->path))
        return -1;
    if (at->dir >= 0 && recording->folder_root == file->root && strlen(recording->folder_path) == length &&
        memcmp(recording->folder_path, file->path, length) == 0 && text_print(at->name, sizeof(at->name), "%s", name) &&
        find_file(at, inode, status) == 0)
        return 0;
    if (locate(file->root_fd, file->path[0] ? file->path : ".", LOCATE_BENEATH, at) < 0) {
        location_close(at);
        return -1;
    }
    recording->folder_root = file->root;
    text_print(recording->folder_path, sizeof(recording->folder_path), "%.*s", (int)length, file->path);
    return find_file(at, inode, status);
}

static int make_room(struct recording *recording, uint64_t bytes, bool takes_disk)
{
    struct step *step = &recording->step;
    uint64_t spare_bytes =
        step->summary.bytes > recording->used_bytes ? step->summary.bytes - recording->used_bytes : 0;
    if (bytes <= spare_bytes)
        return 0;
    errno = recording->refused_cause;
    if (bytes >= recording->refused_bytes)
        return -1;
    uint64_t ahead_bytes = step->summary.bytes < MAX_RESERVATION_BYTES ? step->summary.bytes : MAX_RESERVATION_BYTES;
    struct quota_request request = { bytes - spare_bytes, bytes + ahead_bytes, takes_disk,
                                     .is_large = bytes > LARGE_FILE_BYTES || bytes > recording->limits.max_bytes / 16 };
    if (quota_reserve(step, &recording->limits, &request) == 0)
        return 0;
    recording->refused_bytes = bytes;
    recording->refused_cause = errno;
    return -1;
}

static int keep(struct recording *recording, const struct root_file *file, uint64_t inode, uint32_t number,
                enum guard_save_reason reason)
{
    const struct location *at = &recording->folder;
    int dir = recording->step.dir;
    struct stat status;
    if (locate_file(recording, file, inode, &status) < 0)
        return -1;
    if (!saved_is_needed(at, &status))
        return 0;
    bool may_link = reason == SAVE_FOR_REMOVAL && !S_ISDIR(status.st_mode) && status.st_nlink == 1;
    uint64_t bytes = (S_ISDIR(status.st_mode) ? 0 : (uint64_t)status.st_blocks * S_BLKSIZE) + FILE_OVERHEAD_BYTES;
    if (make_room(recording, bytes, !may_link) < 0)
        return -1;
    bool is_linked = may_link && saved_link(dir, number, at) == 0;
    if (may_link && !is_linked && bytes > LARGE_FILE_BYTES && !quota_disk_has_room(&recording->step, bytes))
        return -1;
    if (!is_linked && saved_copy(dir, number, at, &status) < 0)
        return -1;
    recording->used_bytes += recording->last.bytes = bytes;
    return 0;
}

static void note_loss(struct recording *recording, const struct root_file *file, int cause)
{
    struct step_summary *summary = &recording->step.summary;
    char label[2 * PATH_MAX];
    recording->last.is_lost = true;
    if (summary->lost_count < RECORDING_MAX_NAMED_LOSSES)
        strings_add(&recording->lost_paths, step_label_path(&recording->step, file->root, file->path, label));
    if (summary->lost_count++ == 0) {
        summary->lost_cause = (uint32_t)cause;
        step_write_summary(&recording->step);
    }
    errno = cause;
}

int recording_save(struct recording *recording, const struct root_file *file, uint64_t inode, uint32_t number,
                   enum guard_save_reason reason)
{
    errno = EBADF;
    if (recording->step.dir < 0)
        return -1;
    recording->last.number = number;
    recording->last.bytes = 0;
    recording->last.is_lost = false;
    if (keep(recording, file, inode, number, reason) == 0)
        return 0;
    note_loss(recording, file, errno);
    return -1;
}

void recording_drop_saved(struct recording *recording, uint32_t number)
{
    struct strings *lost = &recording->lost_paths;
    if (recording->step.dir < 0)
        return;
    saved_drop(recording->step.dir, number);
    if (number != recording->last.number)
        return;
    recording->used_bytes -= recording->last.bytes;
    if (recording->last.is_lost && --recording->step.summary.lost_count < lost->count)
        free(take_pointer(&lost->items[--lost->count]));
    recording->last.bytes = 0;
    recording->last.is_lost = false;
}

void recording_finish(struct recording *recording)
{
    struct step *step = &recording->step;
    struct stat log = { 0 };
    location_close(&recording->folder);
    if (step->dir < 0 || step->summary.ended_us)
        return;
    fstatat(step->dir, STEP_LOG, &log, AT_SYMLINK_NOFOLLOW);
    uint64_t bytes = recording->used_bytes + recording->held_bytes + (uint64_t)log.st_blocks * S_BLKSIZE;
    quota_settle(step, bytes > FIRST_RESERVATION_BYTES ? bytes : FIRST_RESERVATION_BYTES);
    step_end(step);
}

void recording_end(struct recording *recording)
{
    if (!recording)
        return;
    recording_finish(recording);
    step_close(&recording->step);
    strings_free(&recording->lost_paths);
    for (size_t i = 0; i < recording->held_count; i++) {
        free(recording->held[i].path);
        free(recording->held[i].reason);
    }
    free(recording->held);
    free(recording);
}

void recording_abandon(struct recording *recording)
{
    if (recording && recording->step.dir >= 0 && quota_remove_step(&recording->step) == 0)
        close_fd(&recording->step.dir);
    recording_end(recording);
}
