/* Makes an undo's changes to the host's files, and records them as the broker does a command's: the old version is
 * saved, and each change is logged before it is made. These return -1 with errno set. */
#pragma once

#include "workspace/undo/log.h"
#include "workspace/undo/model.h"
#include "workspace/undo/recording.h"

struct writer {
    struct model *model;
    /* NULL while an undo is taken back. That saves nothing, and goes on even if the log has no room. */
    struct recording *recording;
    int log;
    struct buffer unwritten;
    uint32_t last_saved;
    size_t unsaved_count; /* old versions that could not be kept */
    bool has_refused;     /* a change, for that reason */
};

/* One change, from writer_begin to writer_end. */
struct writer_change {
    enum log_kind kind;
    struct model_place place; /* for LOG_LINK, the new name */
    struct model_place other; /* where it is renamed to, or for LOG_LINK the file */
    struct file_state remade; /* for LOG_CREATE: the file as it was, which tells later undos what has become of it */
    bool must_save;           /* it is not made if what it loses cannot be saved */
    /* Or NULL: what it would lose must still be as the review found it there. Otherwise it is ESTALE. */
    const struct model_entry *reviewed;

    /* Set by writer_begin. */
    struct location at, other_at;
    struct file_state state, other_state;
    uint32_t saved;
};

#define AUTO_WRITER_CHANGE __attribute__((cleanup(writer_change_close))) struct writer_change
#define WRITER_CHANGE(...) ((struct writer_change){ __VA_ARGS__, .at.dir = -1, .other_at.dir = -1 })

int writer_begin(struct writer *writer, struct writer_change *change);
/* `status` is that of the call that made the change, and is returned with its errno. */
int writer_end(struct writer *writer, struct writer_change *change, int status);
void writer_change_close(struct writer_change *change);

/* Gives the log's last change the outcome that it lacks, so that more can follow. */
int writer_continue_log(struct writer *writer);
int writer_flush(struct writer *writer);
void writer_close(struct writer *writer);
