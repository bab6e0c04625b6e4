/* A step's log: every change that the broker made to the roots for one command, in order. The broker appends to it, so
 * a reader trusts none of it. It is part of the step's stored format, and its numbers stay.
 *
 * A change is logged before it is made, and LOG_OUTCOME follows it directly. So only the last change of a log can lack
 * one, when the guest was killed: that change may or may not have happened. A record that is cut short ends the log.
 *
 * Writes through a descriptor are not seen. From LOG_CREATE or LOG_WRITE with `opened`, a file is the command's to
 * change in any way, its mode and times too, until a LOG_SETTLED without `opened` gives its last state. */
#pragma once

#include "base/buffer.h"
#include "workspace/journal/file_state.h"

enum { LOG_MAX_BYTES = 512 << 20 };

enum log_kind {
    LOG_CREATE = 1, /* a file, folder, link, FIFO or socket; `state` has only the type */
    LOG_LINK,       /* another name for the file in `state`, which may have had none so far */
    LOG_WRITE,      /* to the contents, the extended attributes or the owner */
    LOG_ATTRIBUTES, /* the mode or the times, for which `state` is all that is needed */
    LOG_REMOVE,
    LOG_RENAME,   /* of `path` to `to`, in place of `replaced`; it is that one which is saved */
    LOG_EXCHANGE, /* of `path` and `to` */
    LOG_OUTCOME,  /* `failed`, or the file's `state` now: at `to` after a rename or an exchange */
    LOG_SETTLED,  /* the `state` of a file that was opened, known by its root and inode */
    LOG_CUT,      /* what the step changed from here on is not recorded */
};

struct log_record {
    uint8_t kind;
    uint8_t root;
    bool opened, failed;
    /* The number of the old version's copy. It is 0 where none is needed: for a change that loses nothing, and as a
     * rule for a file that this step has made or saved before. The copy is missing if it could not be kept. */
    uint32_t saved;
    int64_t time_ms;                   /* since the epoch */
    const char *path, *to;             /* from the root; "" is the root itself */
    struct file_state state, replaced; /* beforehand; with the link count, and without the owner */
};

void log_put(struct buffer *out, const struct log_record *record);
/* Returns false at the end, or at a record that is not whole. The strings point into the bytes. */
bool log_get(struct cursor *bytes, struct log_record *record);
