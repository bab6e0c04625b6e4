/* The canary, on the host that it tests: canary.c has its sandbox's life, and canary_checks.c what is tried in it. */
#pragma once

#include "base/json.h"
#include "fleet/canary/decoys.h"

#define CANARY_PROFILE "sandbox-canary"
#define CANARY_PROGRAM "./cordon"
#define CANARY_MEMORY "128M"

enum { CANARY_WITHIN_MS = 15 * 60 * 1000 };

struct canary {
    char self[PATH_MAX];
    struct decoys decoys;
    cordon_sandbox *sandbox;
    bool has_grant, has_memory_limit;
    json_t *checks;
};

/* `options` has any of "mode", "tier", "provider" and "image". */
cordon_policy *canary_policy(const json_t *options, cordon_error *error);
/* `status` is "passed", "failed" or "skipped". */
void canary_note(json_t *checks, const char *name, const char *status, const char *format, ...) PRINTF_LIKE(4, 5);
/* A command for the sandbox, which makes one of the attempts of fleet/canary/attempts.c. `token` is for telling it from
 * other processes, and may be NULL. */
cordon_command *canary_command(const char *action, const char *target, const char *token, cordon_error *error);
void canary_check_walls(struct canary *canary);
