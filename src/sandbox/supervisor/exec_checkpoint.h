/* The execs of a sandbox whose snapshot keeps processes: see sandbox/checkpoint/keeper_checkpoint.h. Those that have a
 * process are saved, and the detached ones that have finished, each with its log. */
#pragma once

#include "sandbox/snapshot/machine_capture.h"
#include "sandbox/supervisor/supervisor.h"

struct checkpoint_part exec_checkpoint_part(struct supervisor *supervisor);
/* Right after the launch, and before the loop turns. Does nothing for a sandbox that starts afresh. */
int exec_checkpoint_read(struct supervisor *supervisor, cordon_error *error);
