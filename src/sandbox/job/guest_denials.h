/* Turns what a guest says that a command was refused into denials. */
#pragma once

#include "protocol/denial.h"
#include "sandbox/core/keeper_state.h"

/* Serves a COMMAND_DENIED. */
int guest_denials_handle(struct keeper *keeper, struct message *message, cordon_error *error);
/* The same for what was found out in another way. */
void guest_denials_add(struct job *job, const struct denial_report *report);
