/* From any point of a sandbox's life to nothing left, once supervisor_end has been called. */
#pragma once

#include "sandbox/supervisor/supervisor.h"

void finish_sandbox(struct supervisor *supervisor);
