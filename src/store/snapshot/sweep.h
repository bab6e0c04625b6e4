/* Frees what no snapshot, stage or process needs any longer: see snapshot.h. Any number of processes may do so at once.
 */
#pragma once

/* What cannot be removed now is left for the next time. It makes no folder. */
void snapshots_sweep(void);
