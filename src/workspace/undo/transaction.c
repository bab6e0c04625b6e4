#include "workspace/undo/transaction.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/filesystem.h"
#include "store/state_folder.h"
#include "workspace/journal/interrupt.h"
#include "workspace/step/quota.h"
#include "workspace/undo/indexes.h"
#include "workspace/undo/repositories.h"
#include "workspace/undo/restore.h"
#include "workspace/undo/review.h"
#include "workspace/undo/selection.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>

/* In the folder of all steps. Its time is that of the latest undo, and it is empty until there has been one. */
#define LOCK_FILE "undo.lock"

enum { LOCK_TIMEOUT_MS = 10 * 60 * 1000, TAKE_BACK_WITHIN_S = 60 * 60 };

int transaction_lock(cordon_error *error)
{
    AUTO_CLOSE int steps = step_open_folder(error);
    if (steps < 0)
        return steps;
    AUTO_CLOSE int lock = openat(steps, LOCK_FILE, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (lock < 0)
        return state_folder_fail(error, "lock out other undos");
    if (step_lock_within(lock, LOCK_EX, LOCK_TIMEOUT_MS) == 0)
        return take_fd(&lock);
    return errno == EWOULDBLOCK
               ? fail(error, CORDON_ERROR_CONFLICT, "another undo is still at work after %d s", LOCK_TIMEOUT_MS / 1000)
               : fail_errno(error, "lock out other undos");
}

struct timespec transaction_last_time(const struct step *step)
{
    struct file_state state = { 0 };
    file_state_at(step->dir, "../" LOCK_FILE, &state);
    return state.size_bytes ? state.modified : (struct timespec){ 0 };
}

/* The file system's own clock may lag behind the time that it has just given a file. */
static void note_time(int lock)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (ftruncate(lock, 1) == 0)
        futimens(lock, (const struct timespec[]){ now, now });
}

/* What someone has worked on since is not ours to throw away. Returns how many entries stay. */
static int take_back(struct step *step, cordon_error *error)
{
    AUTO_MODEL model = MODEL_OF(step);
    struct review_options options = { .purpose = PURPOSE_UNDO };
    clock_gettime(CLOCK_REALTIME, &options.undone_at);
    int status = review_step(&model, &options, error);
    if (status < 0)
        return status;
    selection_make(&model, NULL);
    for (size_t i = 0; i < model.entry_count; i++)
        if (model.entries[i]->conflict && !model.entries[i]->obstacle)
            model.entries[i]->obstacle = OBSTACLE_CONFLICT;
    repositories_keep_objects(&model);
    selection_spread_obstacles(&model);
    AUTO(writer_close)
    struct writer writer = { &model,
                             .log = openat(step->dir, STEP_LOG, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600) };
    status = writer.log < 0 || writer_continue_log(&writer) < 0 ? fail_errno(error, "write to step %s", step->id)
                                                                : restore_all(&writer, NULL, error);
    for (size_t i = 0; status >= 0 && i < model.entry_count; i++)
        status += model.entries[i]->is_pending && model.entries[i]->obstacle;
    return status;
}

/* What was restored is a copy, and must be on the disk before the step that has the original can be pruned. */
static int flush(const struct model *model, cordon_error *error)
{
    bool has_copies[COUNT_OF(model->tops)] = { false };
    for (const struct model_file *file = model->files; file; file = file->next)
        has_copies[file->root] |= (file->is_fresh || file->is_rewritten) && !file->held;
    for (size_t root = 0; !model_flushes_singly(model) && root < COUNT_OF(has_copies); root++)
        if (has_copies[root] && filesystem_sync(model->step->roots[root].host) < 0)
            return fail_errno(error, "write to '%s'", model->step->roots[root].path);
    return 0;
}

static int make_changes(struct model *model, struct recording *recording, const struct change_root *held_roots,
                        cordon_error *error)
{
    AUTO(writer_close) struct writer writer = { model, recording, .log = recording_open_log(recording) };
    AUTO_CLOSE int mark = openat(recording_step(recording)->dir, STEP_JOURNAL, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (writer.log < 0 || mark < 0)
        return state_folder_fail(error, "record the changes");
    int status = restore_all(&writer, held_roots, error);
    if (writer.unsaved_count)
        strings_add_format(&model->notices,
                           "%zu files that were removed or replaced could not be saved, so that part cannot be redone",
                           writer.unsaved_count);
    return status < 0 ? status : flush(model, error);
}

int transaction_apply(int lock, struct model *model, enum step_kind kind, const struct change_root *held_roots,
                      char new_id[STEP_ID_SIZE], cordon_error *error)
{
    const char *nothing = kind == STEP_UNDO ? "nothing was undone" : "nothing was committed";
    char label[32 + STEP_ID_SIZE];
    text_print(label, sizeof(label), "cordon %s %s", kind == STEP_UNDO ? "undo" : "commit", model->step->id);
    interrupt_defer();
    struct recording *recording = recording_begin_after(model->step, kind, label, error);
    if (!recording) {
        error_prefix(error, "%s", nothing);
        return -CORDON_ERROR_SYSTEM;
    }
    struct step *step = recording_step(recording);
    cordon_error later;
    int status = make_changes(model, recording, held_roots, error);
    int left = status < 0 ? take_back(step, &later) : 0;
    note_time(lock);
    memcpy(new_id, step->id, STEP_ID_SIZE);
    if (status < 0 && left == 0) {
        error_prefix(error, "%s", nothing);
        recording_abandon(recording);
        note_time(lock); /* that may have unlinked a file that was saved and then not removed */
        return status;
    }
    if (left < 0)
        error_prefix(error, "it failed half-way, and is not yet taken back (%.900s); the next diff or undo tries again",
                     later.message);
    else if (left > 0)
        error_prefix(error, "it failed half-way, and %d paths could not be taken back; cordon diff %s shows them", left,
                     step->id);
    if (left >= 0) {
        indexes_note(step);
        unlinkat(step->dir, STEP_JOURNAL, 0);
    }
    recording_end(recording);
    return status;
}

static bool is_unfinished(int steps, const char *name)
{
    char path[PATH_MAX];
    return sandbox_id_valid(name) && text_print(path, sizeof(path), "%s/" STEP_JOURNAL, name) &&
           faccessat(steps, path, F_OK, 0) == 0;
}

/* Taking it back removes what it restored, and saves none of that. So the step that has the originals must still be
 * there, and the user must not have come to count on those files. */
static bool may_take_back(const struct step *step)
{
    struct stat log;
    return faccessat(step->steps, step->target, F_OK, 0) == 0 &&
           (fstatat(step->dir, STEP_LOG, &log, AT_SYMLINK_NOFOLLOW) < 0 ||
            time(NULL) - log.st_mtim.tv_sec <= TAKE_BACK_WITHIN_S);
}

static void recover_step(int lock, const char *id, struct strings *notices)
{
    AUTO_STEP step = NO_STEP;
    cordon_error error;
    int left = step_open(&step, id, STEP_EXCLUSIVE, &error);
    const char *what = step.kind == STEP_COMMIT ? "a commit of the held files" : "an undo";
    if (left == 0 && !may_take_back(&step)) {
        strings_add_format(notices, "%s of step %s was cut short, and is left as it is; cordon diff %s shows its part",
                           what, step.target, id);
        unlinkat(step.dir, STEP_JOURNAL, 0);
        note_time(lock);
        return;
    }
    if (left == 0)
        left = take_back(&step, &error);
    note_time(lock);
    if (left < 0) {
        strings_add_format(notices, "%s of step %s was cut short, and cannot yet be taken back: %s", what, step.target,
                           error.message);
    } else if (left > 0) {
        strings_add_format(
            notices, "%s of step %s was cut short, and has been taken back but for %d paths; cordon diff %s shows them",
            what, step.target, left, id);
        unlinkat(step.dir, STEP_JOURNAL, 0);
    } else {
        strings_add_format(notices, "%s of step %s was cut short, and has been taken back", what, step.target);
        quota_remove_step(&step);
        note_time(lock);
    }
}

static void list_unfinished(struct strings *ids)
{
    AUTO_CLOSE int steps = step_open_folder(NULL);
    AUTO_CLOSEDIR DIR *listing = steps < 0 ? NULL : listing_open(steps, ".");
    for (struct dirent *found; listing && (found = listing_next(listing));)
        if (is_unfinished(steps, found->d_name))
            strings_add(ids, found->d_name);
}

bool transaction_may_be_unfinished(void)
{
    AUTO(strings_free) struct strings ids = { 0 };
    list_unfinished(&ids);
    return ids.count > 0;
}

void transaction_recover(int lock, const char *except, struct strings *notices)
{
    AUTO(strings_free) struct strings ids = { 0 };
    list_unfinished(&ids);
    for (size_t i = 0; i < ids.count; i++)
        if (!text_equal(ids.items[i], except))
            recover_step(lock, ids.items[i], notices);
}
