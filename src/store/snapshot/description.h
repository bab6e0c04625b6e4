/* The files in a snapshot's folder that say what it is. */
#pragma once

#include "store/snapshot/snapshot.h"

#define SNAPSHOT_DESCRIPTION "snapshot.json"

/* Waits for the disk if `durable`. -1 with errno set. */
int description_write(int folder, const struct snapshot *snapshot, bool durable);
/* Fills in a new snapshot that has its id, all but its policy. CORDON_ERROR_UNAVAILABLE for a later format, and
 * CORDON_ERROR_PROTOCOL for a damaged one. */
int description_read(int folder, struct snapshot *snapshot, cordon_error *error);
/* The same, with the policy. */
int description_read_whole(int folder, struct snapshot *snapshot, cordon_error *error);

/* The failure for any part of a snapshot that is not as it was stored. */
int description_fail_damaged(const struct snapshot *snapshot, const char *cause, cordon_error *error);
