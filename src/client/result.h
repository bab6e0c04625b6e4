/* A command's result, as the C API hands it out. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

struct cordon_result {
    json_t *fields;
    char *json, *receipt;
    struct buffer output[2];
};

/* Takes `fields`. */
cordon_result *result_from_fields(json_t *fields, cordon_error *error);
/* The result of a command that never started: "refused" or "failed", by the code. */
cordon_result *result_from_error(const cordon_error *cause);
