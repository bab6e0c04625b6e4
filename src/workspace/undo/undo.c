#include "workspace/undo/undo.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"
#include "workspace/undo/description.h"
#include "workspace/undo/indexes.h"
#include "workspace/undo/later_steps.h"
#include "workspace/undo/presence.h"
#include "workspace/undo/repositories.h"
#include "workspace/undo/review.h"
#include "workspace/undo/selection.h"
#include "workspace/undo/transaction.h"

#include <sys/file.h>

enum { ENDING_TIMEOUT_MS = 5000 };

/* A child that another thread has just forked shares the lock, so closing alone might not drop it. */
static void unlock(int *lock)
{
    if (*lock >= 0)
        flock(*lock, LOCK_UN);
    close_fd(lock);
}

void undo_recover(struct strings *notices)
{
    AUTO(unlock) int lock = transaction_may_be_unfinished() ? transaction_lock(NULL) : -1;
    if (lock >= 0)
        transaction_recover(lock, NULL, notices);
}

void undo_note_indexes(struct step *step)
{
    indexes_note(step);
}

int undo_count(struct step *step, struct undo_counts *counts, cordon_error *error)
{
    AUTO_MODEL model = MODEL_OF(step);
    int status = review_step(&model, &(struct review_options){ .undone_at = transaction_last_time(step) }, error);
    *counts = (struct undo_counts){ 0 };
    for (size_t i = 0; status == 0 && i < model.entry_count; i++) {
        const struct model_entry *entry = model.entries[i];
        if (entry->is_changed && !entry->is_refresh)
            ++*(!entry->first ? &counts->added : entry->last ? &counts->modified : &counts->deleted);
    }
    return status < 0 ? status : counts->added || counts->modified || counts->deleted || model.is_cut;
}

static int review_in_full(struct model *model, enum review_purpose purpose, cordon_error *error)
{
    const struct review_options options = { transaction_last_time(model->step), purpose };
    int status = review_step(model, &options, error);
    return status < 0 ? status : later_steps_find_conflicts(model, &options, error);
}

json_t *undo_diff(struct step *step, const char *const *paths, unsigned flags, int fd, cordon_error *error)
{
    AUTO_MODEL model = MODEL_OF(step);
    size_t undone = 0;
    size_t conflicts = 0;
    if (review_in_full(&model, PURPOSE_SHOW, error) < 0)
        return NULL;
    selection_make(&model, paths);
    if (fd >= 0 && description_patch(&model, flags, fd, error) < 0)
        return NULL;
    for (size_t i = 0; i < model.entry_count; i++) {
        const struct model_entry *entry = model.entries[i];
        undone += entry->is_selected && entry->is_changed && !entry->is_refresh && !entry->is_pending;
        conflicts += entry->is_selected && entry->is_pending && entry->conflict;
    }
    if (fd >= 0 && undone)
        strings_add_format(&model.notices, "the patch leaves out %zu paths that are as they were before the step",
                           undone);
    if (fd >= 0 && conflicts)
        strings_add_format(&model.notices, "the patch includes what others have done since to %zu paths", conflicts);
    return description_report(&model, DESCRIBE_STEP, error);
}

static bool has_work(const struct model *model)
{
    for (size_t i = 0; i < model->entry_count; i++)
        if (model_is_undone(model->entries[i]) && !model->entries[i]->is_refresh)
            return true;
    return false;
}

/* A sandbox outlives its killed keeper by a moment. */
static int await_last_record(const struct step *step, cordon_error *error)
{
    if (step->summary.ended_us || !review_stays_in_use(step->dir, STEP_LOG, clock_wall_ms() + ENDING_TIMEOUT_MS))
        return 0;
    return fail(error, CORDON_ERROR_CONFLICT, "the command of step %s is still running: wait for it, or end it",
                step->id);
}

static int plan_undo(struct model *model, const char *const *paths, unsigned flags, cordon_error *error)
{
    enum review_purpose purpose = flags & UNDO_DRY_RUN ? PURPOSE_SHOW : PURPOSE_UNDO;
    int status = step_require_ended(model->step, error);
    if (status < 0 || (status = await_last_record(model->step, error)) < 0 ||
        (status = review_in_full(model, purpose, error)) < 0)
        return status;
    const char *unchanged = selection_make(model, paths);
    if (unchanged)
        return fail(error, CORDON_ERROR_NOT_FOUND, "step %s has no change at '%.1500s'", model->step->id, unchanged);
    repositories_keep_objects(model);
    if (!(flags & UNDO_FORCE) && (status = selection_require_clean(model, error)) < 0)
        return status;
    selection_spread_obstacles(model);
    return repositories_require_idle(model, error);
}

json_t *undo_step(struct step *step, const char *const *paths, unsigned flags, cordon_error *error)
{
    AUTO_MODEL model = MODEL_OF(step);
    AUTO(unlock) int lock = transaction_lock(error);
    char id[STEP_ID_SIZE] = "";
    if (lock >= 0)
        transaction_recover(lock, step->id, &model.notices);
    if (lock < 0 || plan_undo(&model, paths, flags, error) < 0) {
        error_prefix(error, "nothing was undone");
        return NULL;
    }
    AUTO_JSON json_t *report = description_report(&model, DESCRIBE_UNDO, error);
    if (!report || (!(flags & UNDO_DRY_RUN) && has_work(&model) &&
                    transaction_apply(lock, &model, STEP_UNDO, NULL, id, error) < 0))
        return NULL;
    description_set_notice(&model, report);
    json_object_set_new(report, "step", json_text(id[0] ? id : NULL));
    return json_incref(report);
}

/* As if a step had replaced the held file by what the host has. */
static int add_held(struct model *model, const struct change *change, cordon_error *error)
{
    bool is_new;
    int status = step_find_root(model->step, change->root, error);
    if (status < 0 || (S_ISDIR(change->staged.mode) && S_ISDIR(change->base.mode)))
        return status;
    struct model_entry *entry = model_add_path(model, change->root, change->path, &is_new);
    if (!entry)
        return fail_errno(error, "reach '%.1500s'", change->path);
    if (S_ISDIR(change->base.mode) || !is_new)
        return fail(error, CORDON_ERROR_CONFLICT, "a folder is in the way at '%.1500s'", change->path);
    struct model_file *wanted = model_add_file(model, change->root, &change->staged);
    if (!wanted)
        return fail_memory(error);
    wanted->held = change;
    model_set_first(entry, wanted);
    entry->is_changed = entry->is_pending = true;
    return 0;
}

/* Nothing that the host has is the held file, and it must still be what the caller saw. */
static int place_held(struct model_entry *entry, cordon_error *error)
{
    struct model_file *wanted = entry->first;
    if (!wanted->held)
        return 0;
    if (!presence_is_alike(&wanted->held->base, &entry->host))
        return fail(error, CORDON_ERROR_CONFLICT, "'%.1500s' was changed by someone else meanwhile",
                    wanted->held->path);
    entry->present = NULL;
    wanted->present.entry = NULL;
    entry->conflict = entry->host.mode ? CONFLICT_CHANGED : CONFLICT_NONE; /* so that it must be saved */
    return 0;
}

int undo_commit_held(struct step *step, const struct change_root *roots, const struct changes *changes,
                     char new_id[STEP_ID_SIZE], cordon_error *error)
{
    AUTO_MODEL model = MODEL_OF(step);
    AUTO(unlock) int lock = transaction_lock(error);
    int status = lock < 0 ? lock : 0;
    for (size_t i = 0; status == 0 && i < changes->count; i++)
        status = add_held(&model, &changes->items[i], error);
    if (status == 0)
        status = presence_find(&model, error);
    for (size_t i = 0; status == 0 && i < model.entry_count; i++)
        status = place_held(model.entries[i], error);
    if (status < 0) {
        error_prefix(error, "nothing was committed");
        return status;
    }
    selection_make(&model, NULL);
    return transaction_apply(lock, &model, STEP_COMMIT, roots, new_id, error);
}
