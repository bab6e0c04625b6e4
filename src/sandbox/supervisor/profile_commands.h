/* A profile's set-up, readiness check and teardown. They run inside, with no more rights than any other command. */
#pragma once

#include "sandbox/supervisor/supervisor.h"

/* Runs the set-up, and waits for the readiness check to pass. Does nothing without a profile. */
int profile_commands_set_up(struct supervisor *supervisor, cordon_error *error);
/* For a sandbox that has a profile. A failure is only a warning. */
void profile_commands_tear_down(struct supervisor *supervisor);
