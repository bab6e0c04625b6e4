/* What the handlers of E2B's protocol share. */
#pragma once

#include "base/json.h"

/* Clients switch features on by this. From 0.5.2 stdin can be closed; the later ones (compressed uploads, extended
 * attributes, entries in watch events) the client then does without, or refuses itself. */
#define ENVD_VERSION "0.5.2"
#define E2B_HOME "/home/user"
#define E2B_USER "user"

/* Expands a leading "~" into `out`, which has PATH_MAX bytes. NULL if that is too long. */
const char *e2b_path(const char *path, char *out, cordon_error *error);
/* What E2B says of a running sandbox, from what cordon_sandbox_inspect says. */
json_t *e2b_describe(const json_t *record);
