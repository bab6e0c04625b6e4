/* A command's result, as the C API hands it out. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

/* A field that a keeper adds for a command with tell_denials, and api/hidden_paths.h takes out: `candidates` are
 * denials, and `shown` the host's paths that the sandbox sees. */
#define RESULT_HIDDEN_PATHS "hidden_paths"
/* Ends the rule of a hidden path that has not been looked for on the host. */
#define RULE_UNCHECKED ", if the host has it"

struct cordon_result {
    json_t *fields; /* with `is_partial` only those that decide the status: see result_fields */
    bool is_partial;
    json_t *_Atomic all_fields;
    char *json, *receipt;
    struct buffer output[2];
};

/* Takes `fields`. */
cordon_result *result_from_fields(json_t *fields, cordon_error *error);
/* Also takes `json`, which is the fields as text, or NULL. */
cordon_result *result_from_json(json_t *fields, char *json, cordon_error *error);
/* Many callers want only the status, and parsing the rest would add a thirtieth to a short exec. This parses the fields
 * that decide it, which a keeper of this host writes first. NULL if it finds none. */
json_t *result_parse_start(const char *json);
/* All of them, also of a partial result. */
json_t *result_fields(const cordon_result *result);
/* The result of a command that never started: "refused" or "failed", by the code. */
cordon_result *result_from_error(const cordon_error *cause);
