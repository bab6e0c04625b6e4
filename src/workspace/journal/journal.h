/* Changes many files so that all of them change or none does, whatever fails and whenever the process is killed.
 *
 *   pending/ID.prepare   the new files and folders are being built beside their places, under names of the commit's own
 *   pending/ID.swap      the old ones are being moved aside, and the new ones in, by renames alone
 *   pending/ID.done      the old ones are being removed
 *
 * The journal lists the changes, and its name is the phase, so that moving on needs no space on the disk. A commit that
 * stops before "done" is undone, and one that stops later is finished. Every step of both can be repeated. */
#pragma once

#include "workspace/stage/changes.h"

/* Git reads a reference and then its objects, so those come first and go last. */
enum turn {
    TURN_NEW_OBJECTS,
    TURN_FILES,
    TURN_REPOSITORY,
    TURN_OLD_OBJECTS,
    TURN_NONE, /* no change, but a read-only folder that is opened for the while */
};

/* Needs the lock on commits. `steps` is sorted, and each `base` is what the host has. If `last`, the stage is removed
 * afterwards. */
int journal_run(struct stage *stage, const struct changes *steps, bool last, cordon_error *error);
/* Deals with a commit that was cut short. Returns 1 if that finished it and removed the stage. */
int journal_recover(struct stage *stage, cordon_error *error);
