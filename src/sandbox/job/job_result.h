/* The result object, which is the same for a command that ran and one that was refused. */
#pragma once

#include "sandbox/job.h"

/* {status, detail} for each area, from what the launch showed. `timeout_ms` is the command's. */
json_t *enforcement_record(const struct keeper *keeper, uint64_t timeout_ms);
