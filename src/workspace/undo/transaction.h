/* An undo as a step of its own, which is made whole or taken back. While it is under way its folder has the file
 * STEP_JOURNAL, and its log is all that is needed to take it back: that is an undo of the undo, written to the same
 * log, so that it too can be killed and taken up again. */
#pragma once

#include "workspace/undo/model.h"

/* One undo at a time, from its first look at the host. Returns a descriptor that holds the lock. */
int transaction_lock(cordon_error *error);
/* When an undo last changed a file; zero if that is not known. */
struct timespec transaction_last_time(const struct step *step);

/* These need the lock. This one undoes the model's selected entries, as a new step of that kind. */
int transaction_apply(int lock, struct model *model, enum step_kind kind, const struct change_root *held_roots,
                      char new_id[STEP_ID_SIZE], cordon_error *error);
/* Takes back each undo that was killed, but for the step `except`, which may be NULL. */
void transaction_recover(int lock, const char *except, struct strings *notices);
/* Whether there is any. It needs no lock, and so also finds one that is under way. */
bool transaction_may_be_unfinished(void);
