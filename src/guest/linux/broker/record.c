#include "guest/linux/broker/record.h"

#include "base/path.h"
#include "base/scope.h"
#include "guest/linux/broker/keeper_link.h"
#include "guest/linux/broker/noted_folders.h"
#include "guest/linux/broker/open_files.h"

#include <string.h>

/* A failure is the keeper's to report. */
static void save(struct record *record, const struct target *old_file)
{
    struct step *step = record->step;
    record->old_file = old_file->identity;
    if (step->log < 0 || steps_know_file(step, &old_file->identity))
        return;
    bool lives_on = record->kind == LOG_WRITE || (!S_ISDIR(old_file->state.mode) && old_file->state.link_count > 1) ||
                    open_files_has(NULL, &old_file->identity);
    AUTO(buffer_free) struct buffer body = { 0 };
    context_put_file(&body, old_file->path);
    buffer_put_u64(&body, old_file->state.inode);
    buffer_put_u32(&body, record->saved = ++step->last_saved);
    buffer_put_u8(&body, lives_on ? SAVE_FOR_CHANGE : SAVE_FOR_REMOVAL);
    keeper_link_ask(step->slot, GUARD_SAVE, &body, -1, NULL);
}

static bool is_move(const struct record *record)
{
    return record->kind == LOG_RENAME || record->kind == LOG_EXCHANGE;
}

int record_begin(struct record *record)
{
    const struct target *target = record->target;
    const struct guard_area *root = context_root_of(target->path);
    if (!root)
        return 0;
    if (!(record->step = steps_need(record->slot)))
        return ENOMEM;
    noted_folders_before_change(record->step, target,
                                is_move(record) || record->kind == LOG_LINK ? record->other : NULL);
    if (record->kind == LOG_WRITE || record->kind == LOG_REMOVE)
        save(record, target);
    else if (record->kind == LOG_RENAME && record->other->state.mode)
        save(record, record->other);
    if (keeper_link_is_lost())
        return EIO;
    struct log_record entry = { record->kind,
                                (uint8_t)(root - broker.setup.areas),
                                .opened = record->opened,
                                .saved = record->saved,
                                .path = path_relative(target->path, root->path),
                                .state = record->kind == LOG_LINK ? record->other->state : target->state };
    if (record->kind == LOG_CREATE)
        entry.state.mode = record->type;
    if (is_move(record)) {
        entry.to = path_relative(record->other->path, root->path);
        entry.replaced = record->other->state;
    }
    steps_log(record->step, &entry);
    steps_flush(record->step);
    return 0;
}

static void note_names(const struct record *record, mode_t type)
{
    const char *path = record->target->path;
    if (record->kind == LOG_REMOVE || is_move(record))
        noted_folders_forget(record->target);
    if (is_move(record))
        noted_folders_forget(record->other);
    if (record->kind == LOG_CREATE || record->kind == LOG_LINK)
        guard_note_change(broker.guard, &(struct guard_change){ .to = path, .type = type });
    else if (record->kind == LOG_REMOVE || is_move(record))
        guard_note_change(broker.guard,
                          &(struct guard_change){ path, is_move(record) ? record->other->path : NULL, .type = type });
    if (record->kind == LOG_EXCHANGE)
        guard_note_change(broker.guard,
                          &(struct guard_change){ record->other->path, path, .type = record->other->state.mode });
}

static void drop_saved(const struct record *record)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    buffer_put_u32(&body, record->saved);
    keeper_link_ask(record->slot, GUARD_DROP_SAVED, &body, -1, NULL);
}

int record_end(struct record *record, int cause)
{
    struct step *step = record->step;
    struct target *result = is_move(record) ? record->other : record->target;
    struct log_record outcome = { LOG_OUTCOME, .failed = cause != 0 };
    if (!step)
        return cause;
    if (cause) {
        steps_log(step, &outcome);
        if (record->saved)
            drop_saved(record);
        return cause;
    }
    bool is_new = record->kind == LOG_CREATE || (record->kind == LOG_LINK && !record->other->state.link_count);
    const struct target *source = record->kind == LOG_LINK ? record->other : record->target;
    note_names(record, (record->kind == LOG_CREATE ? record->type : source->state.mode) & S_IFMT);
    if (record->kind == LOG_REMOVE)
        result->state = (struct file_state){ 0 };
    else
        target_refresh(result);
    outcome.state = result->state;
    steps_log(step, &outcome);
    if (is_new)
        steps_note_file(step, &result->identity, FILE_MADE);
    else if (record->kind == LOG_WRITE && record->saved)
        steps_note_file(step, &result->identity, FILE_SAVED);
    else if (record->kind != LOG_WRITE && record->old_file.inode && !record->old_file.born.tv_sec)
        steps_note_file(step, &record->old_file,
                        FILE_UNKNOWN); /* nothing tells it from the next file with its number */
    if (record->opened && step->log >= 0)
        open_files_add(step, result);
    return 0;
}

int record_end_call(struct record *record, long result)
{
    return record_end(record, result < 0 ? errno : 0);
}
