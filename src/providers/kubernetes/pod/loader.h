/* The pod's init container, which fills the volume. Nothing of the user's has run yet. */
#pragma once

#include "base/error.h"

#include <stdint.h>

int loader_run(uint64_t timeout_ms, cordon_error *error);
