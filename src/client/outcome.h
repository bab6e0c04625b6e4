/* How a command ended, and the fields that every result has, whether the command ran or was refused. */
#pragma once

#include "base/json.h"
#include "policy/capability.h"

enum outcome {
    OUTCOME_EXITED,
    OUTCOME_SIGNALED,
    OUTCOME_TIMEOUT,
    OUTCOME_OUT_OF_MEMORY,
    OUTCOME_CPU_LIMIT,
    OUTCOME_OUTPUT_LIMIT,
    OUTCOME_ENERGY_LIMIT,
    OUTCOME_KILLED,
    OUTCOME_REFUSED,
    OUTCOME_FAILED,
};

const char *outcome_name(enum outcome outcome);

/* Every field of a result, with nothing measured yet. Takes `enforcement`. `error` may be NULL. */
json_t *result_skeleton(enum outcome outcome, const char *error, json_t *enforcement);
/* The same, saying that nothing was started or enforced. */
json_t *result_blank(enum outcome outcome, const char *error);

/* The names in a set, as an array. */
json_t *capability_names(capability_set set);
