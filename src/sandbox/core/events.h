/* What a keeper adds to `cordon events`. It never waits for the database, since it has deadlines to hold: an event that
 * cannot be written at once is kept, with its time, and tried again. Only for the keeper's own thread. */
#pragma once

#include "sandbox/core/keeper_state.h"

/* Gives a one-shot run its record, if it has none yet. A NULL `actor` is the sandbox's own. */
void events_add(struct keeper *keeper, const char *name, const char *actor, const char *detail);
/* The same for a denial in words, unless it has been added before or very many have. */
void events_add_denial(struct keeper *keeper, const char *text);
/* Writes now, if it can, what would be written shortly. */
void events_flush(struct keeper *keeper);
/* Writes the rest, for which it waits a moment if it must. */
void events_close(struct keeper *keeper);
