/* A snapshot that keeps processes holds a guest in the middle of its conversation with a keeper. A checkpoint is the
 * keeper's side of that, saved at the same point, so that a new keeper can go on with a copy of the guest. Its files
 * lie among the provider's own:
 *
 *   options    see fixed_options.h
 *   keeper     the guest's evidence, the tunnel, the slots and the gate
 *   execs      the supervisor's: each job (job_checkpoint.h) with its log
 *
 * Saving changes nothing, so the first sandbox goes on as it was. */
#pragma once

#include "network/gate.h"
#include "sandbox/core/keeper_state.h"

/* Whether the sandbox's processes come from a snapshot. */
bool keeper_checkpoint_is_restoring(const struct keeper *keeper);

/* For a frozen sandbox: whether no message is on its way between the keeper and the tunnel. */
bool keeper_checkpoint_is_ready(const struct keeper *keeper);
int keeper_checkpoint_write(const struct keeper *keeper, int files, cordon_error *error);

/* Before the provider starts. */
int keeper_checkpoint_check_plan(struct keeper *keeper, cordon_error *error);
/* Once the channel is open, in place of the guest's set-up. The loop must not turn until keeper_checkpoint_go_on. */
int keeper_checkpoint_read(struct keeper *keeper, const struct gate_listener *listener, cordon_error *error);
/* After the jobs have been restored: ends the streams that none of them has taken up, and lets the guest go on. */
void keeper_checkpoint_go_on(struct keeper *keeper);
