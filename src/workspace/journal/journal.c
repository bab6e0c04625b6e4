#include "workspace/journal/journal.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/filesystem.h"
#include "os/xattr.h"
#include "workspace/journal/interrupt.h"
#include "workspace/journal/replacement.h"
#include "workspace/journal/stored.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#define STORED_KIND "cordon journal"
#define DRAFT_NAME "journal"
#define WRITE_ACTION "write the commit's journal"

static const char *const phase_names[JOURNAL_PHASE_COUNT] = { "prepare", "swap", "done" };

enum { OWN_NAME_SIZE = 48 };

/* One pass through the phases, or one recovery. */
struct run {
    const struct journal *journal;
    const struct changes *steps;
    struct hard_links *links;
    char token[JOURNAL_TOKEN_SIZE];
    enum journal_phase phase;
    bool last;
    bool after_crash; /* so that people may have worked on what was already swapped in */
};

/* A change that is made by renaming, together with all beneath it. */
struct step {
    const struct run *run;
    const struct change *top, *end;
    struct location at;
    char new_name[OWN_NAME_SIZE], old_name[OWN_NAME_SIZE];
};

static bool stays_folder(const struct change *change)
{
    return S_ISDIR(change->base.mode) && S_ISDIR(change->staged.mode);
}

static bool flushes_singly(const struct run *run)
{
    return run->steps->count <= CHANGES_FLUSH_SINGLY_MAX;
}

static bool exists(const struct step *step, const char *name)
{
    struct file_state state;
    return file_state_at(step->at.dir, name, &state) < 0 || state.mode;
}

enum { ANY_ORDER = -1 };
typedef int step_action(const struct step *step, cordon_error *error);

/* With `lenient`, a step whose folder has gone has nothing left to do. */
static int for_each_step(const struct run *run, int swap_order, bool lenient, step_action *act, cordon_error *error)
{
    const struct changes *steps = run->steps;
    for (const struct change *change = steps->items; change < steps->items + steps->count;) {
        if (stays_folder(change)) {
            change++;
            continue;
        }
        struct step step = { run, change, changes_beyond(steps, change), NO_LOCATION, "", "" };
        text_print(step.new_name, OWN_NAME_SIZE, ".cordon-%s-%td-new", run->token, change - steps->items);
        text_print(step.old_name, OWN_NAME_SIZE, ".cordon-%s-%td-old", run->token, change - steps->items);
        int status = 0;
        if (swap_order != ANY_ORDER && swap_order != change->swap_order)
            status = 0;
        else if (change_locate_host(run->journal->roots, change, &step.at) == 0)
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

static int set_folder_mode(const struct run *run, const struct change *change, mode_t mode)
{
    AUTO_LOCATION at = NO_LOCATION;
    struct file_state now;
    if (change_locate_host(run->journal->roots, change, &at) < 0 || file_state_at(at.dir, at.name, &now) < 0)
        return -1;
    if (!S_ISDIR(now.mode) || now.mode == mode)
        return 0;
    return fchmodat(at.dir, at.name, mode & ALLPERMS, AT_SYMLINK_NOFOLLOW);
}

/* This also proves, while all can still be undone, that their modes are the caller's to change. */
static int open_folders(const struct run *run, cordon_error *error)
{
    for (size_t i = 0; i < run->steps->count; i++) {
        const struct change *change = &run->steps->items[i];
        if (stays_folder(change) &&
            set_folder_mode(run, change, file_mode_to_commit(change->staged.mode) | S_IRWXU) < 0)
            return fail_errno(error, "change the mode of '%.1500s'", change->path);
    }
    return 0;
}

static void set_folder_xattrs(const struct run *run, const struct change *change)
{
    AUTO_CLOSE int staged = change_open_staged(run->journal->roots, change);
    AUTO_CLOSE int host = change_open_host(run->journal->roots, change);
    if (staged >= 0 && host >= 0)
        xattrs_mirror(staged, host);
}

static void close_folders(const struct run *run)
{
    for (size_t i = run->steps->count; i-- > 0;) {
        const struct change *change = &run->steps->items[i];
        if (stays_folder(change) && change->xattrs_changed && run->phase == JOURNAL_DONE)
            set_folder_xattrs(run, change);
        if (stays_folder(change))
            set_folder_mode(run, change,
                            run->phase == JOURNAL_DONE ? file_mode_to_commit(change->staged.mode) : change->base.mode);
    }
}

static int build_step(const struct step *step, cordon_error *error)
{
    if (!step->top->staged.mode)
        return 0;
    const struct replacement_builder builder = { step->run->journal->roots, step->run->links,
                                                 flushes_singly(step->run) };
    return replacement_build(&builder, step->top, step->end, step->at.dir, step->new_name, error);
}

static int flush_folder(const struct step *step, cordon_error *error)
{
    AUTO_CLOSE int fd = open_folder(step->at.dir, ".");
    return fd >= 0 && fsync(fd) < 0 && errno != EINVAL ? fail_errno(error, "write '%.1500s'", step->top->path) : 0;
}

static int flush(const struct run *run, cordon_error *error)
{
    if (flushes_singly(run))
        return for_each_step(run, ANY_ORDER, true, flush_folder, error);
    for (size_t i = 0; i < run->journal->root_count; i++)
        if (filesystem_sync(run->journal->roots[i].host) < 0)
            return fail_errno(error, "write to '%s'", run->journal->roots[i].path);
    return 0;
}

/* Building can take long, so the host is looked at once more right before the swap. */
static int check_host(const struct run *run, cordon_error *error)
{
    AUTO_FILE_WRITERS writers = { 0 };
    for (size_t i = 0; i < run->steps->count; i++) {
        const struct change *change = &run->steps->items[i];
        struct file_state now;
        if (stays_folder(change))
            continue;
        if (file_state_beneath(run->journal->roots[change->root].host, change->path, &now) < 0)
            return fail_errno(error, "look at '%.1500s'", change->path);
        if (!file_state_untouched(&change->base, &now) || file_time_compare(change->base.changed, now.changed) != 0)
            return fail(error, CORDON_ERROR_CONFLICT, "'%.1500s' was changed on the host during the commit",
                        change->path);
        if (!change->conflict && S_ISREG(now.mode) && change_host_is_in_use(run->journal->roots, change, &writers))
            return fail(error, CORDON_ERROR_CONFLICT, "'%.1500s' was opened on the host during the commit",
                        change->path);
    }
    return 0;
}

static int rename_to_free_name(int dir, const char *from, const char *to)
{
    int status = filesystem_rename_no_replace(dir, from, dir, to);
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
    if (swapped_in && step->run->after_crash && !replacement_is_untouched(step->top, step->end, at->dir, at->name))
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
        !step->run->after_crash)
        return fail_errno(error, "remove the commit's own files beside '%.1500s'", step->top->path);
    return 0;
}

struct file_name {
    char text[NAME_MAX + 1];
};

static struct file_name name_in(const struct journal *journal, enum journal_phase phase)
{
    struct file_name name;
    text_print(name.text, sizeof(name.text), "%s.%s", journal->name, phase_names[phase]);
    return name;
}

static int advance(struct run *run, enum journal_phase phase, cordon_error *error)
{
    const struct journal *journal = run->journal;
    if (renameat(journal->dir, name_in(journal, run->phase).text, journal->dir, name_in(journal, phase).text) < 0)
        return journal->fail_to_store(error, WRITE_ACTION);
    run->phase = phase;
    return fsync(journal->dir) < 0 ? journal->fail_to_store(error, WRITE_ACTION) : 0;
}

static int undo_swaps(struct run *run, cordon_error *error)
{
    int status = 0;
    for (int swap_order = SWAP_NEVER - 1; status == 0 && swap_order >= 0; swap_order--)
        status = for_each_step(run, swap_order, true, unswap_step, error);
    if (status == 0)
        status = flush(run, error);
    return status < 0 ? status : advance(run, JOURNAL_PREPARE, error);
}

/* Goes from any phase to having no journal. Returns what `settled` did. */
static int conclude(struct run *run, cordon_error *error)
{
    const struct journal *journal = run->journal;
    bool may_have_swapped = run->after_crash || run->phase != JOURNAL_PREPARE;
    int status = run->phase == JOURNAL_SWAP ? undo_swaps(run, error) : 0;
    if (status < 0 || (status = for_each_step(run, ANY_ORDER, true, clear_step, error)) < 0)
        return status;
    close_folders(run);
    const struct journal_outcome outcome = { .steps = run->steps,
                                             .applied = run->phase == JOURNAL_DONE,
                                             .may_have_swapped = may_have_swapped,
                                             .last = run->last };
    status = journal->settled(journal->owner, &outcome, error);
    if (status >= 0)
        unlinkat(journal->dir, name_in(journal, run->phase).text, 0);
    return status;
}

static int write_journal(struct run *run, cordon_error *error)
{
    const struct journal *journal = run->journal;
    AUTO(buffer_free) struct buffer out = { 0 };
    if (text_random(run->token, sizeof(run->token), error) < 0)
        return -CORDON_ERROR_SYSTEM;
    stored_put_header(&out, STORED_KIND);
    buffer_put_string(&out, run->token);
    buffer_put_u8(&out, run->last);
    changes_put(&out, run->steps);
    if (out.failed)
        return fail_memory(error);
    if ((journal->flush_first >= 0 && fsync(journal->flush_first) < 0) ||
        file_replace(journal->draft_dir, DRAFT_NAME, out.data, out.size, 0600) < 0 ||
        renameat(journal->draft_dir, DRAFT_NAME, journal->dir, name_in(journal, JOURNAL_PREPARE).text) < 0 ||
        fsync(journal->dir) < 0)
        return journal->fail_to_store(error, WRITE_ACTION);
    return 0;
}

static int prepare(struct run *run, cordon_error *error)
{
    int status = write_journal(run, error);
    if (status < 0 || (status = open_folders(run, error)) < 0 ||
        (status = for_each_step(run, ANY_ORDER, false, build_step, error)) < 0 || (status = flush(run, error)) < 0)
        return status;
    return check_host(run, error);
}

static int swap_all(struct run *run, cordon_error *error)
{
    int status = advance(run, JOURNAL_SWAP, error);
    for (int swap_order = 0; status == 0 && swap_order < SWAP_NEVER; swap_order++)
        status = for_each_step(run, swap_order, false, swap_step, error);
    if (status < 0 || (status = flush(run, error)) < 0)
        return status;
    status = advance(run, JOURNAL_DONE, error);
    return run->phase == JOURNAL_DONE ? 0 : status;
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

int journal_apply(const struct journal *journal, const struct changes *steps, bool last, cordon_error *error)
{
    AUTO_HARD_LINKS links = { 0 };
    struct run run = { .journal = journal, .steps = steps, .links = &links, .last = last };
    interrupt_defer();
    int status = prepare(&run, error);
    if (interrupt_is_pending())
        status = fail(error, CORDON_ERROR_SYSTEM, "interrupted");
    /* Ctrl-C is not worth a workspace that stays half changed until the next command. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    if (status == 0)
        status = swap_all(&run, error);
    cordon_error later;
    int concluded = conclude(&run, &later);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return report(status, concluded, &later, error);
}

static int parse(const struct journal *journal, const struct buffer *stored, struct journal_contents *contents,
                 cordon_error *error)
{
    struct cursor bytes = cursor_over(stored->data, stored->size);
    int status = stored_check_header(&bytes, STORED_KIND, error);
    if (status < 0)
        return status;
    text_print(contents->token, sizeof(contents->token), "%s", cursor_string(&bytes));
    contents->last = cursor_u8(&bytes);
    return changes_get(&bytes, journal->root_count, &contents->steps, error);
}

int journal_load(const struct journal *journal, struct journal_contents *contents, cordon_error *error)
{
    for (contents->phase = JOURNAL_PREPARE; contents->phase < JOURNAL_PHASE_COUNT; contents->phase++) {
        AUTO(buffer_free) struct buffer stored = { 0 };
        if (file_read(journal->dir, name_in(journal, contents->phase).text, INT_MAX, &stored) < 0) {
            if (errno == ENOENT)
                continue;
            return fail_errno(error, "read the journal of an interrupted commit");
        }
        int status = parse(journal, &stored, contents, error);
        return status < 0 ? status : 1;
    }
    return 0;
}

int journal_resume(const struct journal *journal, const struct journal_contents *contents, cordon_error *error)
{
    struct run run = { .journal = journal,
                       .steps = &contents->steps,
                       .phase = contents->phase,
                       .last = contents->last,
                       .after_crash = true };
    memcpy(run.token, contents->token, sizeof(run.token));
    open_folders(&run, NULL); /* somebody may have closed them again, over the commit's own files */
    return conclude(&run, error);
}

void journal_contents_free(struct journal_contents *contents)
{
    changes_free(&contents->steps);
}
