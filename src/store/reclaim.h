/* What becomes of a sandbox whose keeper was killed, or whose machine restarted. Its processes ended with the keeper;
 * its record and its folder are left to whoever looks next. Any number of processes may do this at once. */
#pragma once

#include "store/record.h"

struct store;

/* For a keeper that could not write its record: notes the end in its folder, for whoever reclaims that. */
bool reclaim_leave_note(int folder, const struct termination *termination);

/* Ends a record that was just read if its keeper has gone, in the database too if that can be written. */
int reclaim_record(struct store *store, struct record *record, cordon_error *error);
/* Ends the record of a sandbox that has no keeper, and removes its folder. */
void reclaim_sandbox(struct store *store, const char *id);
/* Does that for every such sandbox. */
void reclaim_all(struct store *store);
