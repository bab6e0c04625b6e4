/* What the handlers of E2B's protocol share. */
#pragma once

#include "base/json.h"

/* Clients switch features on by this, and the newest ask for no later one. */
#define ENVD_VERSION "0.6.4"
#define E2B_HOME "/home/user"
#define E2B_USER "user"

/* Expands a leading "~" into `out`, which has PATH_MAX bytes. NULL if that is too long. */
const char *e2b_path(const char *path, char *out, cordon_error *error);
/* What E2B says of a file, from what cordon_sandbox_stat says. */
json_t *e2b_entry(const json_t *info);
/* What E2B says of a running sandbox, from what cordon_sandbox_inspect says. */
json_t *e2b_describe(const json_t *record);
