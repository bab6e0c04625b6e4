/* The supervisor's part in starting a sandbox from a snapshot. */
#pragma once

#include "sandbox/supervisor/supervisor.h"

/* For a policy with "from": opens the snapshot, and takes on its policy and directory. For any, notes the directory. */
int snapshot_start_resolve(struct supervisor *supervisor, cordon_error *error);
/* Once the sandbox has gone: frees the layers that only it still needed. */
void snapshot_start_release(struct supervisor *supervisor);
