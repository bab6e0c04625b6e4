/* An ordinary user's private root has files that subordinate ids own, and so have its layers. They are reached in a
 * user namespace that has those ids, which a keeper, having given up its rights, cannot make. */
#pragma once

/* For layer_helper_start. -1 for a user who has no such ids, or needs none. */
int other_owners_open_namespace(void);
/* snapshots_sweep, and then the same in that namespace if anything is left. */
void other_owners_sweep(void);
