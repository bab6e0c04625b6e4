/* The canary's checks of a sandbox's walls and limits. */
#pragma once

#include "base/json.h"
#include "fleet/canary/decoys.h"

#define CANARY_MEMORY "128M"

struct canary {
    char self[PATH_MAX];
    struct decoys decoys;
    cordon_sandbox *sandbox;
    bool has_grant, has_memory_limit;
    json_t *checks;
};

/* Adds a check to the list. `status` is "passed", "failed" or "skipped". */
void canary_note(json_t *checks, const char *name, const char *status, const char *format, ...) PRINTF_LIKE(4, 5);
/* A command for the sandbox, which makes one of the attempts of fleet/canary/attempts.c. `token` is for telling it from
 * other processes, and may be NULL. */
cordon_command *canary_command(const char *action, const char *target, const char *token, cordon_error *error);
void canary_check_walls(struct canary *canary);
