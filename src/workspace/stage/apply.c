#include "workspace/stage/apply.h"

#include "base/scope.h"
#include "workspace/journal/journal.h"
#include "workspace/stage/folder.h"
#include "workspace/step/listing.h"

/* Takes what was committed off the stage's list. After an undo, notes instead the change times that the renames moved
 * on, which are not the host's doing. If the list cannot be saved, a review still sees what the host already has. */
static void update_list(const struct stage *stage, const struct journal_outcome *outcome)
{
    AUTO_CHANGES list = { 0 };
    if (stage_load_list(stage, STAGE_CHANGES, &list, NULL) < 0)
        return;
    for (size_t i = 0; i < outcome->steps->count; i++) {
        const struct change *step = &outcome->steps->items[i];
        struct change *listed = step->swap_order == SWAP_NEVER ? NULL : changes_find(&list, step->root, step->path);
        struct file_state now;
        if (!listed)
            continue;
        listed->marked = outcome->applied;
        if (!listed->marked && file_state_untouched(&listed->base, &step->base) &&
            file_state_beneath(stage->roots[step->root].host, step->path, &now) > 0 && now.inode == step->base.inode &&
            file_state_alike(&step->base, &now))
            listed->base = now;
    }
    changes_drop_marked(&list);
    stage_save_list(stage, STAGE_CHANGES, &list, true, NULL);
}

/* Returns 1 if the stage has been removed. */
static int on_settled(void *owner, const struct journal_outcome *outcome, cordon_error *error)
{
    struct stage *stage = owner;
    if (outcome->applied && outcome->steps->count)
        step_listing_note_unrecorded(stage->roots[0].path);
    if (outcome->applied && outcome->last) {
        int status = stage_remove(stage, "committed", error);
        return status < 0 ? status : 1;
    }
    if (outcome->may_have_swapped)
        update_list(stage, outcome);
    if (outcome->applied)
        stage_update_record(stage->id, true, "committed");
    return 0;
}

static struct journal journal_of(struct stage *stage, int pending)
{
    return (struct journal){
        .roots = stage->roots,
        .root_count = stage->root_count,
        .dir = pending,
        .name = stage->id,
        .draft_dir = stage->dir,
        .flush_first = stage->description, /* it was written without waiting for the disk */
        .fail_to_store = state_folder_fail,
        .settled = on_settled,
        .owner = stage,
    };
}

int stage_apply(struct stage *stage, const struct changes *steps, bool last, cordon_error *error)
{
    AUTO_CLOSE int pending = open_folder(stage->stages, STAGE_PENDING);
    if (pending < 0) {
        int status = state_folder_fail(error, "write the commit's journal");
        error_prefix(error, "nothing was committed");
        return status;
    }
    const struct journal journal = journal_of(stage, pending);
    return journal_apply(&journal, steps, last, error);
}

int stage_recover(struct stage *stage, cordon_error *error)
{
    AUTO(journal_contents_free) struct journal_contents contents = { 0 };
    AUTO_CLOSE int pending = open_folder(stage->stages, STAGE_PENDING);
    if (pending < 0)
        return errno == ENOENT ? 0 : fail_errno(error, "read the journal of an interrupted commit");
    const struct journal journal = journal_of(stage, pending);
    int status = journal_load(&journal, &contents, error);
    if (status <= 0 || (status = stage_lock_commits(stage, STAGE_LOCK_TIMEOUT_MS, error)) < 0)
        return status;
    status = journal_resume(&journal, &contents, error);
    stage_unlock_commits(stage);
    return status;
}

int stage_discard(struct stage *stage, cordon_error *error)
{
    int status = stage_require_idle(stage, error);
    if (status < 0)
        return status;
    /* A workspace that has gone must not keep its stage for ever. */
    if (stage->root_count && stage_find_roots(stage, NULL) == 0 && (status = stage_recover(stage, error)) != 0)
        return status < 0 ? status : fail(error, CORDON_ERROR_NOT_FOUND, "stage %s has been committed", stage->id);
    return stage_remove(stage, "discarded", error);
}
