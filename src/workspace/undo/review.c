#include "workspace/undo/review.h"

#include "base/scope.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/filesystem.h"
#include "workspace/undo/old_version.h"
#include "workspace/undo/other_names.h"
#include "workspace/undo/presence.h"
#include "workspace/undo/replay.h"
#include "workspace/undo/repositories.h"

enum { RETRY_US = 2000, MAX_DYING_MS = 5000 };

static bool has_other_time(const struct model_file *file, const struct file_state *state)
{
    bool counts = S_ISREG(state->mode) || S_ISLNK(state->mode) || file->has_times_set;
    return counts && file_time_compare(file->first.modified, state->modified) != 0;
}

static bool has_other_mode(const struct model_file *file, const struct file_state *state)
{
    return file_mode_to_commit(file->first.mode) != file_mode_to_commit(state->mode);
}

/* A file that was opened for writing, or given attributes, may be just as it was. */
static bool differs_from_old_version(struct model *model, const struct model_file *file)
{
    struct model_entry *entry = file->present.entry;
    bool is_comparable = entry && !entry->is_unseen &&
                         (!S_ISREG(file->first.mode) || (entry->host.size_bytes == file->first.size_bytes &&
                                                         presence_is_alike(&file->last, &entry->host)));
    enum likeness likeness = is_comparable ? old_version_compare(model, file, entry) : LIKENESS_UNKNOWN;
    if (likeness != LIKENESS_UNKNOWN)
        return likeness == LIKENESS_DIFFERENT;
    return file->is_open || model_is_folder(file) || !file_state_untouched(&file->first, &file->last);
}

static bool is_back_to_first(struct model *model, const struct model_file *file)
{
    struct model_entry *entry = file->present.entry;
    return !entry->is_unseen && S_ISREG(entry->host.mode) && !presence_is_alike(&file->last, &entry->host) &&
           presence_is_alike(&file->first, &entry->host) &&
           old_version_compare(model, file, entry) != LIKENESS_DIFFERENT;
}

static void review_file(struct model *model, struct model_file *file)
{
    const struct model_entry *entry = file->present.entry;
    if (file->is_made || !file->last.inode)
        return;
    bool has_new_contents = file->is_written && differs_from_old_version(model, file);
    file->is_changed = has_new_contents || has_other_mode(file, &file->last) || has_other_time(file, &file->last);
    /* A folder that has been removed and made again by someone else keeps what they gave it. */
    if (!entry || !file->is_changed || (model_is_folder(file) && !file->last_entry) || is_back_to_first(model, file))
        return;
    const struct file_state *host = &entry->host;
    bool is_edited = S_ISREG(host->mode) && file_time_compare(host->modified, file->last.modified) != 0;
    file->needs_contents = has_new_contents;
    file->needs_mode = has_other_mode(file, &file->last) && has_other_mode(file, host);
    file->needs_times = has_other_time(file, &file->last) && has_other_time(file, host) && !is_edited;
    /* Any other is written in place, which keeps its other names and its owner. */
    file->is_replaced = file->needs_contents && S_ISREG(host->mode) && host->link_count == 1 &&
                        file->first.link_count == 1 && (host->uid == geteuid() || entry->is_unseen);
}

static bool needs_work(const struct model_file *file)
{
    return file && (file->needs_contents || file->needs_mode || file->needs_times);
}

static bool is_as_left(const struct model_entry *entry, const struct review_options *options)
{
    const struct model_file *file = entry->last;
    const struct file_state *host = &entry->host;
    if (S_ISDIR(host->mode))
        return !(file->is_made || file->needs_mode) || !file->last.inode || presence_is_alike(&file->last, host);
    bool is_touched = S_ISREG(host->mode) && !file->is_shared && host->link_count == file->last.link_count &&
                      file->last.changed.tv_sec && file_time_compare(host->changed, file->last.changed) != 0 &&
                      file_time_compare(host->changed, options->undone_at) > 0;
    return presence_is_alike(&file->last, host) && !is_touched;
}

static enum conflict find_conflict(const struct model_entry *entry, const struct review_options *options)
{
    const struct model_file *folder = entry->folder;
    /* A folder that the step removed comes back in any case. */
    if (entry->first && folder && !folder->present.entry && folder->last_entry)
        return CONFLICT_DELETED;
    if (!entry->host.mode) {
        bool has_moved_on = model_is_folder(entry->last) && entry->last->present.entry;
        return (entry->last && !has_moved_on) || entry->is_disturbed ? CONFLICT_DELETED : CONFLICT_NONE;
    }
    if (!entry->last)
        return CONFLICT_CREATED;
    if (entry->present != entry->last || entry->is_disturbed || entry->last->is_disturbed)
        return CONFLICT_CHANGED;
    return is_as_left(entry, options) ? CONFLICT_NONE : CONFLICT_CHANGED;
}

static void review_entry(struct model_entry *entry, const struct review_options *options)
{
    const struct model_file *first = entry->first;
    entry->is_changed = first != entry->last || (first && first->is_changed);
    if (!entry->is_changed)
        return;
    bool is_in_place = first ? entry->present == first : !entry->host.mode;
    entry->is_pending =
        !is_in_place || (first == entry->last && needs_work(first)) || (model_is_folder(first) && needs_work(first));
    if (entry->is_pending && !(is_in_place && first != entry->last))
        entry->conflict = (uint8_t)find_conflict(entry, options);
}

/* Its inode does not tell, since a folder that is made right after another was removed often gets the same. */
static bool was_made_since(struct model *model, struct model_entry *entry, const struct review_options *options)
{
    AUTO_LOCATION at = NO_LOCATION;
    struct file_birth birth = { 0 };
    return model_locate(model, (struct model_place){ entry, NAME_OWN }, &at) == 0 &&
           filesystem_birth(at.dir, at.name, &birth) == 0 && file_time_compare(birth.time, options->undone_at) > 0 &&
           (int64_t)birth.time.tv_sec * 1000 + birth.time.tv_nsec / 1000000 > model->last_sign_ms;
}

/* A change whose names were not found may be in it, and its first name may be one that is guarded. */
static void review_moved_folder(struct model *model, struct model_entry *entry, const struct review_options *options)
{
    if (entry->is_pending && !entry->conflict && model_has_moved_folder(entry) &&
        (model->lacks_names || was_made_since(model, entry, options)))
        entry->conflict = CONFLICT_CHANGED;
}

bool review_removes_folder(const struct model_entry *entry)
{
    return entry->is_pending && S_ISDIR(entry->host.mode) && (!entry->present || entry->present->is_made);
}

/* Whether it holds anything that an undo would leave there. What cannot be listed shows when it is removed. */
static bool is_filled(struct model *model, struct model_entry *entry)
{
    AUTO_LOCATION at = NO_LOCATION;
    AUTO_CLOSEDIR DIR *listing =
        model_locate(model, (struct model_place){ entry, NAME_OWN }, &at) < 0 ? NULL : listing_open(at.dir, at.name);
    for (struct dirent *found; listing && (found = listing_next(listing));) {
        const struct model_entry *inner = model_find(model, entry->present, found->d_name);
        if (!inner || inner->first || !inner->last)
            return true;
    }
    return false;
}

bool review_stays_in_use(int dir, const char *name, int64_t deadline_ms)
{
    for (;; usleep(RETRY_US)) {
        AUTO_FILE_WRITERS writers = { 0 };
        if (!file_writers_or_locks_exist(&writers, dir, name))
            return false;
        if (clock_wall_ms() >= deadline_ms)
            return true;
    }
}

/* Only to get another mode does a writer no harm. The commands of a step that was just killed may still be dying. */
static bool is_in_use(struct model *model, struct model_entry *entry, struct file_writers *writers)
{
    AUTO_LOCATION at = NO_LOCATION;
    const struct model_file *file = entry->present;
    int64_t left_ms = model->last_sign_ms - clock_wall_ms();
    return S_ISREG(entry->host.mode) && (!file || file != entry->first || file->needs_contents) &&
           model_locate(model, (struct model_place){ entry, NAME_OWN }, &at) == 0 &&
           file_writers_or_locks_exist(writers, at.dir, at.name) &&
           (left_ms <= 0 || left_ms > MAX_DYING_MS || review_stays_in_use(at.dir, at.name, model->last_sign_ms));
}

static void find_obstacles(struct model *model, struct model_entry *entry, struct file_writers *writers)
{
    const struct model_file *first = entry->first;
    if (review_removes_folder(entry) && is_filled(model, entry)) {
        entry->obstacle = OBSTACLE_FILLED;
        entry->conflict = entry->conflict ? entry->conflict : CONFLICT_FILLED;
    }
    if (is_in_use(model, entry, writers))
        entry->conflict = CONFLICT_IN_USE;
    if (first && (!first->present.entry || first->needs_contents) && !old_version_is_enough(model, first))
        entry->obstacle =
            first->name_count && !first->present.entry && !first->saved ? OBSTACLE_GONE : OBSTACLE_NOT_SAVED;
}

int review_step(struct model *model, const struct review_options *options, cordon_error *error)
{
    int status = replay_log(model, error);
    if (status < 0 || (status = other_names_find(model, options->purpose, error)) < 0 ||
        (status = presence_find(model, error)) < 0)
        return status;
    for (struct model_file *file = model->files; file; file = file->next)
        review_file(model, file);
    for (size_t i = 0; i < model->entry_count; i++)
        review_entry(model->entries[i], options);
    for (size_t i = 0; options->purpose != PURPOSE_COUNT && i < model->entry_count; i++)
        review_moved_folder(model, model->entries[i], options);
    repositories_review(model);
    AUTO_FILE_WRITERS writers = { 0 };
    for (size_t i = 0; options->purpose != PURPOSE_COUNT && i < model->entry_count; i++)
        if (model->entries[i]->is_pending)
            find_obstacles(model, model->entries[i], &writers);
    return 0;
}
