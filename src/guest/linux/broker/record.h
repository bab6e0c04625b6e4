/* Makes a change one that can be undone: has the old version saved, and logs the change before and after it is made.
 * Outside the roots these do nothing. */
#pragma once

#include "guest/linux/broker/context.h"
#include "guest/linux/broker/steps.h"

struct record {
    uint32_t slot;
    enum log_kind kind;
    struct target *target; /* for LOG_LINK, the new name */
    struct target *other;  /* where it is moved to, or for LOG_LINK the file */
    mode_t type;           /* for LOG_CREATE */
    bool opened;           /* a command gets, or may have, a descriptor to write to it */

    /* Set by record_begin. */
    struct step *step;
    uint32_t saved;
    struct file_identity old_file;
};

/* Returns 0, or the errno for which the change must not be made. */
int record_begin(struct record *record);
/* `cause` is the change's errno or 0, and is returned. The targets are brought up to date. */
int record_end(struct record *record, int cause);
/* The same for a call that has just returned `result`. */
int record_end_call(struct record *record, long result);
