/* The query "fit": whether a host has room for a sandbox, and can enforce its policy. */
#pragma once

#include "base/json.h"
#include "policy/isolation.h"

/* `isolation` is the caller's, which holds on the host too. NULL when out of memory. */
json_t *host_fit_request(const cordon_policy *policy, const struct isolation *isolation);
json_t *host_fit_reply(const json_t *request, cordon_error *error);
