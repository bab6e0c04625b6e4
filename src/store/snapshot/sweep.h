/* Frees what no snapshot, stage or process needs any longer: see snapshot.h. Any number of processes may do so at once.
 */
#pragma once

#include <stdbool.h>

/* False if a layer could not be removed, and is left for the next time: see workspace/snapshot/other_owners.h. */
bool snapshots_sweep(void);
/* The same, given the state folder. */
bool snapshots_sweep_in(int state);
