/* A tool's arguments: their schema, the check against it, and reading them afterwards. */
#pragma once

#include "base/json.h"

#include <stdint.h>

/* Text has no NUL, and bytes may. */
enum parameter_type { PARAMETER_TEXT, PARAMETER_BYTES, PARAMETER_COUNT, PARAMETER_SWITCH };

struct parameter {
    const char *name;
    enum parameter_type type;
    bool required;
    const char *description;
};

/* `parameters` ends with a NULL name. */
json_t *arguments_schema(const struct parameter *parameters);
/* Also drops those that are null, and makes each count an integer. */
int arguments_check(const char *tool, const struct parameter *parameters, json_t *arguments, cordon_error *error);

/* An argument that is missing or empty is NULL, 0 or false. */
const char *arguments_text(const json_t *arguments, const char *name);
uint64_t arguments_count(const json_t *arguments, const char *name);
bool arguments_is_on(const json_t *arguments, const char *name);
