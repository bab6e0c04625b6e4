/* A native sandbox's private folders all lie in its one tmpfs, which the keeper holds open. There no other mount covers
 * them, and nothing inside can reach their tops to move them. */
#pragma once

#include "providers/provider.h"

/* Adds the capability, or its gap. */
void native_snapshots_offer(struct offer *offer);

extern const struct snapshot_ops native_snapshot_ops;
