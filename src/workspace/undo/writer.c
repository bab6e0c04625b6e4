#include "workspace/undo/writer.h"

#include "base/scope.h"
#include "os/clock.h"
#include "os/file.h"
#include "workspace/undo/presence.h"

static void put_record(struct writer *writer, struct log_record *record)
{
    record->time_ms = clock_wall_ms();
    log_put(&writer->unwritten, record);
}

/* After a failure nothing more is written, since a record that is not whole must be the last. */
int writer_flush(struct writer *writer)
{
    struct buffer *unwritten = &writer->unwritten;
    errno = unwritten->failed ? ENOMEM : EIO;
    if (unwritten->failed || writer->log < 0 || write_all(writer->log, unwritten->data, unwritten->size) < 0)
        close_fd(&writer->log);
    buffer_truncate(unwritten, 0);
    return writer->log < 0 && writer->recording ? -1 : 0;
}

int writer_continue_log(struct writer *writer)
{
    const struct model *model = writer->model;
    struct log_record outcome = { LOG_OUTCOME, .failed = model->has_failed };
    if (model->unfinished)
        outcome.state = model->unfinished->last;
    if (model->lacks_outcome)
        put_record(writer, &outcome);
    return ftruncate(writer->log, (off_t)model->log_bytes);
}

static int find(struct writer *writer, struct model_place place, struct location *at, struct file_state *state,
                char path[PATH_MAX])
{
    return !model_path(writer->model, place, VIEW_PRESENT, path) || model_locate(writer->model, place, at) < 0
               ? -1
               : file_state_at(at->dir, at->name, state);
}

static int save(struct writer *writer, struct writer_change *change, const char *path, const struct file_state *state)
{
    uint8_t root = model_root_of(change->place.entry);
    const struct root_file file = { root, writer->model->step->roots[root].host, path };
    change->saved = ++writer->last_saved;
    if (recording_save(writer->recording, &file, state->inode, change->saved,
                       change->kind == LOG_WRITE ? SAVE_FOR_CHANGE : SAVE_FOR_REMOVAL) == 0)
        return 0;
    writer->unsaved_count++;
    return (writer->has_refused = change->must_save) ? -1 : 0;
}

/* The undo's own work moves change times on, and adds to the modes of folders. */
static bool is_as_reviewed(const struct model_entry *entry, const struct file_state *state)
{
    if (!state->mode || S_ISDIR(state->mode))
        return !state->mode || S_ISDIR(entry->host.mode);
    const struct model_file *file = entry->present;
    return presence_is_alike(&entry->host, state) || (file && file->is_rewritten && state->inode == entry->host.inode);
}

int writer_begin(struct writer *writer, struct writer_change *change)
{
    char path[PATH_MAX];
    char other_path[PATH_MAX];
    bool renames = change->kind == LOG_RENAME;
    if (find(writer, change->place, &change->at, &change->state, path) < 0 ||
        (change->other.entry && find(writer, change->other, &change->other_at, &change->other_state, other_path) < 0))
        return -1;
    const struct file_state *lost = renames ? &change->other_state : &change->state;
    bool adds = change->kind == LOG_CREATE || change->kind == LOG_LINK;
    errno = ESTALE;
    if ((change->reviewed && !is_as_reviewed(change->reviewed, lost)) || adds == (change->state.mode != 0) ||
        (change->kind == LOG_LINK && !change->other_state.mode))
        return -1;
    if (writer->recording && lost->mode && change->kind != LOG_ATTRIBUTES &&
        save(writer, change, renames ? other_path : path, lost) < 0)
        return -1;
    struct log_record record = { change->kind, model_root_of(change->place.entry), .saved = change->saved, .path = path,
                                 .state = change->kind == LOG_LINK ? change->other_state : change->state };
    if (change->kind == LOG_CREATE)
        record.state = change->remade;
    if (renames) {
        record.to = other_path;
        record.replaced = change->other_state;
    }
    put_record(writer, &record);
    return writer_flush(writer);
}

/* A file that is made or written in several calls may have changed although one of them failed. */
int writer_end(struct writer *writer, struct writer_change *change, int status)
{
    int cause = errno;
    const struct location *at = change->kind == LOG_RENAME ? &change->other_at : &change->at;
    struct log_record outcome = { LOG_OUTCOME, .failed = status < 0 };
    if (change->kind != LOG_REMOVE)
        file_state_at(at->dir, at->name, &outcome.state);
    if (change->kind == LOG_WRITE || change->kind == LOG_ATTRIBUTES || (change->kind == LOG_CREATE && cause != EEXIST))
        outcome.failed = !outcome.state.mode;
    if (outcome.failed && change->saved)
        recording_drop_saved(writer->recording, change->saved);
    put_record(writer, &outcome);
    errno = cause;
    return status < 0 ? -1 : 0;
}

void writer_change_close(struct writer_change *change)
{
    location_close(&change->at);
    location_close(&change->other_at);
}

void writer_close(struct writer *writer)
{
    close_fd(&writer->log);
    buffer_free(&writer->unwritten);
}
