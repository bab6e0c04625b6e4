/* The result object, which is the same for a command that ran and one that was refused. */
#pragma once

#include "sandbox/job.h"

const char *outcome_name(enum outcome outcome);

/* Every field, saying that nothing was started, measured or enforced. `error` may be NULL. */
json_t *result_blank(enum outcome outcome, const char *error);

/* {status, detail} for each area, from what the launch showed. `timeout_ms` is the command's. */
json_t *enforcement_record(const struct keeper *keeper, uint64_t timeout_ms);
/* The names in a set, as an array. */
json_t *capability_names(capability_set set);
