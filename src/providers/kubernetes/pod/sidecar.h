/* The relay, which is the container beside the sandbox's, and the first moments of the sandbox's own. */
#pragma once

#include "base/error.h"

#include <stdint.h>

int sidecar_run(uint64_t timeout_ms, cordon_error *error);
/* In the sandbox's container: connects to the relay, and becomes the guest. */
int sidecar_enter_sandbox(const char *guest_path, cordon_error *error);
