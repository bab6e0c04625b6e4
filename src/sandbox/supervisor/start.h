/* From the creator's request to a sandbox that is ready. */
#pragma once

#include "sandbox/supervisor/supervisor.h"

int start_sandbox(struct supervisor *supervisor, cordon_error *error);
