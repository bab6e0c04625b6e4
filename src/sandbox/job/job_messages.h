/* What the guest says of a job, none of which is taken on trust. */
#pragma once

#include "sandbox/core/keeper_state.h"

/* Serves a message of RANGE_COMMAND. */
int job_messages_handle(struct keeper *keeper, struct message *message, cordon_error *error);
