#include "workspace/stage/journal.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/xattr.h"
#include "workspace/stage/busy.h"
#include "workspace/stage/interrupt.h"
#include "workspace/stage/prepare.h"
#include "workspace/stage/review.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

enum phase { PHASE_PREPARE, PHASE_SWAP, PHASE_DONE, PHASE_COUNT };
static const char *const phase_names[PHASE_COUNT] = { "prepare", "swap", "done" };

enum { TOKEN_SIZE = 12 + 1, OWN_NAME_SIZE = 48 };

struct journal {
    struct stage *stage;
    const struct changes *steps;
    struct links *links;
    char token[TOKEN_SIZE];
    enum phase phase;
    bool last;
    bool after_crash; /* so that people may have worked on what was already swapped in */
};

/* A change that is made by renaming, together with all beneath it. */
struct step {
    const struct journal *journal;
    const struct change *top, *end;
    struct location at;
    char new_name[OWN_NAME_SIZE], old_name[OWN_NAME_SIZE];
};

static bool stays_folder(const struct change *change)
{
    return S_ISDIR(change->base.mode) && S_ISDIR(change->staged.mode);
}

static bool flushes_singly(const struct journal *journal)
{
    return journal->steps->count <= STAGE_FLUSH_SINGLY_MAX;
}

static bool exists(const struct step *step, const char *name)
{
    struct facts facts;
    return facts_at(step->at.dir, name, &facts) < 0 || facts.mode;
}

enum { ANY_TURN = -1 };
typedef int step_action(const struct step *step, cordon_error *error);

/* With `lenient`, a step whose folder has gone has nothing left to do. */
static int for_each_step(const struct journal *journal, int turn, bool lenient, step_action *act, cordon_error *error)
{
    const struct changes *steps = journal->steps;
    for (const struct change *change = steps->items; change < steps->items + steps->count;) {
        if (stays_folder(change)) {
            change++;
            continue;
        }
        struct step step = { journal, change, changes_beyond(steps, change), NO_LOCATION, "", "" };
        text_print(step.new_name, OWN_NAME_SIZE, ".cordon-%s-%td-new", journal->token, change - steps->items);
        text_print(step.old_name, OWN_NAME_SIZE, ".cordon-%s-%td-old", journal->token, change - steps->items);
        int status = 0;
        if (turn != ANY_TURN && turn != change->turn)
            status = 0;
        else if (change_locate_host(journal->stage, change, &step.at) == 0)
            status = act(&step, error);
        else if (!lenient || (errno != ENOENT && errno != ENOTDIR && errno != EACCES))
            status = fail_errno(error, "reach '%.1500s'", change->path);
        location_close(&step.at);
        if (status < 0)
            return status;
        change = step.end;
    }
    return 0;
}

static int set_folder_mode(const struct journal *journal, const struct change *change, mode_t mode)
{
    AUTO_LOCATION at = NO_LOCATION;
    struct facts now;
    if (change_locate_host(journal->stage, change, &at) < 0 || facts_at(at.dir, at.name, &now) < 0)
        return -1;
    if (!S_ISDIR(now.mode) || now.mode == mode)
        return 0;
    return fchmodat(at.dir, at.name, mode & ALLPERMS, AT_SYMLINK_NOFOLLOW);
}

/* This also proves, while all can still be undone, that their modes are the caller's to change. */
static int open_folders(const struct journal *journal, cordon_error *error)
{
    for (size_t i = 0; i < journal->steps->count; i++) {
        const struct change *change = &journal->steps->items[i];
        if (stays_folder(change) && set_folder_mode(journal, change, committed_mode(change->staged.mode) | S_IRWXU) < 0)
            return fail_errno(error, "change the mode of '%.1500s'", change->path);
    }
    return 0;
}

static void give_folder_xattrs(const struct journal *journal, const struct change *change)
{
    AUTO_CLOSE int staged = change_open_staged(journal->stage, change);
    AUTO_CLOSE int host = change_open_host(journal->stage, change);
    if (staged >= 0 && host >= 0)
        xattrs_mirror(staged, host);
}

static void close_folders(const struct journal *journal)
{
    for (size_t i = journal->steps->count; i-- > 0;) {
        const struct change *change = &journal->steps->items[i];
        if (stays_folder(change) && change->xattrs_changed && journal->phase == PHASE_DONE)
            give_folder_xattrs(journal, change);
        if (stays_folder(change))
            set_folder_mode(journal, change,
                            journal->phase == PHASE_DONE ? committed_mode(change->staged.mode) : change->base.mode);
    }
}

static int build_step(const struct step *step, cordon_error *error)
{
    if (!step->top->staged.mode)
        return 0;
    const struct builder builder = { step->journal->stage, step->journal->links, flushes_singly(step->journal) };
    return build_new(&builder, step->top, step->end, step->at.dir, step->new_name, error);
}

static int flush_folder(const struct step *step, cordon_error *error)
{
    AUTO_CLOSE int fd = open_folder(step->at.dir, ".");
    return fd >= 0 && fsync(fd) < 0 && errno != EINVAL ? fail_errno(error, "write '%.1500s'", step->top->path) : 0;
}

static int flush(const struct journal *journal, cordon_error *error)
{
    if (flushes_singly(journal))
        return for_each_step(journal, ANY_TURN, true, flush_folder, error);
    for (size_t i = 0; i < journal->stage->root_count; i++)
        if (syncfs(journal->stage->roots[i].host) < 0)
            return fail_errno(error, "write to '%s'", journal->stage->roots[i].path);
    return 0;
}

/* Building can take long, so the host is looked at once more right before the swap. */
static int check_host(const struct journal *journal, cordon_error *error)
{
    AUTO_WRITERS writers = { 0 };
    for (size_t i = 0; i < journal->steps->count; i++) {
        const struct change *change = &journal->steps->items[i];
        struct facts now;
        if (stays_folder(change))
            continue;
        if (facts_beneath(journal->stage->roots[change->root].host, change->path, &now) < 0)
            return fail_errno(error, "look at '%.1500s'", change->path);
        if (!facts_untouched(&change->base, &now) || time_compare(change->base.changed, now.changed) != 0)
            return fail(error, CORDON_ERROR_CONFLICT, "'%.1500s' was changed on the host during the commit",
                        change->path);
        if (!change->conflict && S_ISREG(now.mode) && host_file_is_busy(journal->stage, change, &writers))
            return fail(error, CORDON_ERROR_CONFLICT, "'%.1500s' was opened on the host during the commit",
                        change->path);
    }
    return 0;
}

static int rename_to_free_name(int dir, const char *from, const char *to)
{
    int status = renameat2(dir, from, dir, to, RENAME_NOREPLACE);
    return status < 0 && (errno == EINVAL || errno == ENOSYS) ? renameat(dir, from, dir, to) : status;
}

static int swap(const struct step *step)
{
    const struct change *change = step->top;
    const struct location *at = &step->at;
    /* A second name keeps the old file, so that a reader never finds the place empty. */
    if (change->base.mode && change->staged.mode && !S_ISDIR(change->base.mode) && !S_ISDIR(change->staged.mode) &&
        linkat(at->dir, at->name, at->dir, step->old_name, 0) == 0)
        return renameat(at->dir, step->new_name, at->dir, at->name);
    if (change->base.mode && renameat(at->dir, at->name, at->dir, step->old_name) < 0)
        return -1;
    return change->staged.mode ? rename_to_free_name(at->dir, step->new_name, at->name) : 0;
}

static int swap_step(const struct step *step, cordon_error *error)
{
    return swap(step) < 0 ? fail_errno(error, "replace '%.1500s'", step->top->path) : 0;
}

/* The names that exist tell how far the swap came, and an undo that was itself cut short. */
static int unswap_step(const struct step *step, cordon_error *error)
{
    const struct location *at = &step->at;
    bool has_old = exists(step, step->old_name);
    bool swapped_in = step->top->staged.mode && !exists(step, step->new_name) && (has_old || !step->top->base.mode);
    if (swapped_in && step->journal->after_crash && !is_as_built(step->top, step->end, at->dir, at->name))
        return 0; /* somebody has worked on it since, and that is not ours to throw away */
    if ((swapped_in && renameat(at->dir, at->name, at->dir, step->new_name) < 0 && errno != ENOENT) ||
        (has_old && !exists(step, at->name) && renameat(at->dir, step->old_name, at->dir, at->name) < 0))
        return fail_errno(error, "put '%.1500s' back", step->top->path);
    return 0;
}

/* What cannot be removed at the second attempt is left, rather than have it block the stage for ever. */
static int clear_step(const struct step *step, cordon_error *error)
{
    if ((remove_tree(step->at.dir, step->new_name) < 0 || remove_tree(step->at.dir, step->old_name) < 0) &&
        !step->journal->after_crash)
        return fail_errno(error, "remove the commit's own files beside '%.1500s'", step->top->path);
    return 0;
}

static struct stage_path journal_path(const struct journal *journal, enum phase phase)
{
    return pending_path(journal->stage->id, phase_names[phase]);
}

static int flush_pending(const struct journal *journal)
{
    AUTO_CLOSE int pending = open_folder(journal->stage->stages, STAGE_PENDING);
    return pending < 0 ? -1 : fsync(pending);
}

static int advance(struct journal *journal, enum phase phase, cordon_error *error)
{
    int stages = journal->stage->stages;
    if (renameat(stages, journal_path(journal, journal->phase).text, stages, journal_path(journal, phase).text) < 0)
        return state_fail(error, "write the commit's journal");
    journal->phase = phase;
    return flush_pending(journal) < 0 ? state_fail(error, "write the commit's journal") : 0;
}

/* Takes what was committed off the stage's list. After an undo, notes instead the change times that the renames moved
 * on, which are not the host's doing. If the list cannot be saved, a review still sees what the host already has. */
static void update_list(const struct journal *journal)
{
    AUTO_CHANGES list = { 0 };
    if (changes_load(journal->stage, STAGE_CHANGES, &list, NULL) < 0)
        return;
    for (size_t i = 0; i < journal->steps->count; i++) {
        const struct change *step = &journal->steps->items[i];
        struct change *listed = step->turn == TURN_NONE ? NULL : changes_find(&list, step->root, step->path);
        struct facts now;
        if (!listed)
            continue;
        listed->marked = journal->phase == PHASE_DONE;
        if (!listed->marked && facts_untouched(&listed->base, &step->base) &&
            facts_beneath(journal->stage->roots[step->root].host, step->path, &now) > 0 &&
            now.inode == step->base.inode && facts_alike(&step->base, &now))
            listed->base = now;
    }
    changes_drop_marked(&list);
    changes_save(journal->stage, STAGE_CHANGES, &list, true, NULL);
}

static int undo_swaps(struct journal *journal, cordon_error *error)
{
    int status = 0;
    for (int turn = TURN_NONE - 1; status == 0 && turn >= 0; turn--)
        status = for_each_step(journal, turn, true, unswap_step, error);
    if (status == 0)
        status = flush(journal, error);
    return status < 0 ? status : advance(journal, PHASE_PREPARE, error);
}

/* Goes from any phase to having no journal. Returns 1 if the stage has been removed. */
static int conclude(struct journal *journal, cordon_error *error)
{
    bool may_have_swapped = journal->after_crash || journal->phase != PHASE_PREPARE;
    int status = journal->phase == PHASE_SWAP ? undo_swaps(journal, error) : 0;
    if (status < 0 || (status = for_each_step(journal, ANY_TURN, true, clear_step, error)) < 0)
        return status;
    close_folders(journal);
    bool removes = journal->phase == PHASE_DONE && journal->last;
    if (removes && (status = stage_remove(journal->stage, "committed", error)) < 0)
        return status;
    if (!removes && may_have_swapped)
        update_list(journal);
    if (!removes && journal->phase == PHASE_DONE)
        stage_note(journal->stage->id, true, "committed");
    unlinkat(journal->stage->stages, journal_path(journal, journal->phase).text, 0);
    return removes;
}

static int write_journal(struct journal *journal, cordon_error *error)
{
    AUTO(buffer_free) struct buffer out = { 0 };
    if (text_random(journal->token, sizeof(journal->token), error) < 0)
        return -CORDON_ERROR_SYSTEM;
    stored_begin(&out, "cordon journal");
    buffer_put_string(&out, journal->token);
    buffer_put_u8(&out, journal->last);
    changes_put(&out, journal->steps);
    if (out.failed)
        return fail_memory(error);
    /* Recovery needs the description too, which was written without waiting for the disk. */
    const struct stage *stage = journal->stage;
    if (fsync(stage->description) < 0 || file_replace(stage->dir, "journal", out.data, out.size, 0600) < 0 ||
        renameat(stage->dir, "journal", stage->stages, journal_path(journal, PHASE_PREPARE).text) < 0 ||
        flush_pending(journal) < 0)
        return state_fail(error, "write the commit's journal");
    return 0;
}

static int prepare(struct journal *journal, cordon_error *error)
{
    int status = write_journal(journal, error);
    if (status < 0 || (status = open_folders(journal, error)) < 0 ||
        (status = for_each_step(journal, ANY_TURN, false, build_step, error)) < 0 ||
        (status = flush(journal, error)) < 0)
        return status;
    return check_host(journal, error);
}

static int swap_all(struct journal *journal, cordon_error *error)
{
    int status = advance(journal, PHASE_SWAP, error);
    for (int turn = 0; status == 0 && turn < TURN_NONE; turn++)
        status = for_each_step(journal, turn, false, swap_step, error);
    if (status < 0 || (status = flush(journal, error)) < 0)
        return status;
    status = advance(journal, PHASE_DONE, error);
    return journal->phase == PHASE_DONE ? 0 : status;
}

static int report(int status, int concluded, const cordon_error *later, cordon_error *error)
{
    if (status < 0 && concluded < 0)
        error_prefix(error, "the commit failed and is not yet undone (%.900s); the next diff or commit tries again",
                     later->message);
    else if (status < 0)
        error_prefix(error, "nothing was committed");
    else if (concluded < 0)
        error_set(error, (enum cordon_code)later->code, "all was committed, but: %.1900s", later->message);
    return status < 0 ? status : concluded;
}

int journal_run(struct stage *stage, const struct changes *steps, bool last, cordon_error *error)
{
    AUTO_LINKS links = { 0 };
    struct journal journal = { .stage = stage, .steps = steps, .links = &links, .last = last };
    commit_begins_writing();
    int status = prepare(&journal, error);
    if (commit_is_interrupted())
        status = fail(error, CORDON_ERROR_SYSTEM, "interrupted");
    /* Ctrl-C is not worth a workspace that stays half changed until the next command. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    if (status == 0)
        status = swap_all(&journal, error);
    cordon_error later;
    int concluded = conclude(&journal, &later);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return report(status, concluded, &later, error);
}

static int read_journal(struct journal *journal, const struct buffer *stored, struct changes *steps,
                        cordon_error *error)
{
    struct cursor bytes = cursor_over(stored->data, stored->size);
    int status = stored_check(&bytes, "cordon journal", error);
    if (status < 0)
        return status;
    text_print(journal->token, sizeof(journal->token), "%s", cursor_string(&bytes));
    journal->last = cursor_u8(&bytes);
    return changes_get(&bytes, journal->stage->root_count, steps, error);
}

static int conclude_after_crash(struct journal *journal, cordon_error *error)
{
    int status = stage_lock_commits(journal->stage, STAGE_PATIENCE_MS, error);
    if (status < 0)
        return status;
    open_folders(journal, NULL); /* somebody may have closed them again, over the commit's own files */
    status = conclude(journal, error);
    stage_unlock_commits(journal->stage);
    return status;
}

int journal_recover(struct stage *stage, cordon_error *error)
{
    AUTO_CHANGES steps = { 0 };
    struct journal journal = { .stage = stage, .steps = &steps, .after_crash = true };
    for (; journal.phase < PHASE_COUNT; journal.phase++) {
        AUTO(buffer_free) struct buffer stored = { 0 };
        if (file_read(stage->stages, journal_path(&journal, journal.phase).text, INT_MAX, &stored) < 0) {
            if (errno == ENOENT)
                continue;
            return fail_errno(error, "read the journal of an interrupted commit");
        }
        int status = read_journal(&journal, &stored, &steps, error);
        return status < 0 ? status : conclude_after_crash(&journal, error);
    }
    return 0;
}
