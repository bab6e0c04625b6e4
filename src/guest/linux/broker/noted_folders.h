/* Tells the keeper of each folder whose git refs a step is about to change, so that it knows which commits were the
 * user's. */
#pragma once

#include "guest/linux/broker/steps.h"

/* `other` is where `target` is moved to, or the file that it becomes a name of; or NULL. */
void noted_folders_before_change(struct step *step, const struct target *target, const struct target *other);
/* After a removal or a move, with the state from before it: its path may come to mean another folder. */
void noted_folders_forget(const struct target *target);
