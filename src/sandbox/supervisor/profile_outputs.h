/* Copies what a profile names as its outputs from the sandbox to outputs/ID in the state folder. */
#pragma once

#include "sandbox/supervisor/supervisor.h"

/* Turns the loop until they have come. A failure is only a warning. */
void profile_outputs_collect(struct supervisor *supervisor);
