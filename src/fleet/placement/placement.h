/* Which host a sandbox goes to: the policy's `on`, else CORDON_HOST, else the first that fits of the profile's `prefer`
 * and then `fallback`. Each is a host's name or a label. */
#pragma once

#include "policy/policy.h"

#define LOCAL_HOST "local"

struct placement {
    char host[64];      /* LOCAL_HOST, or the name of a registered one */
    json_t *considered; /* [{host, asked_by, taken, reason}], in order */
    json_t *fit;        /* the "mode", "tier", "provider" and "missing" that the host foresees */
};

void placement_free(struct placement *placement);

/* False if nothing names another host. It reads no file, so that a plain local run pays nothing. */
bool placement_is_asked(const cordon_policy *policy);

/* Asks the candidates side by side, and creates nothing. Passes over those that are for production, down, full or
 * unable to enforce the plan; if none is left, the error gives each one's reason. Call placement_free either way. */
int placement_choose(const cordon_policy *policy, struct placement *placement, cordon_error *error);

/* cordon_explain's report, with "host" and "placement". Of another host's plan it has what that host foresees. */
char *placement_explain(const cordon_policy *policy, cordon_error *error);
