/* E2B's allowOut, denyOut and allowInternetAccess. They are a filter over the profile's network, and so open nothing.
 */
#pragma once

#include "apps/server/core/request.h"

/* From the body of a request to create. Clients of the first API send "allow_internet_access": true unless they are
 * told otherwise, so there it cannot be a demand. */
int e2b_network_apply(cordon_policy *policy, const json_t *body, bool true_is_a_demand, cordon_error *error);
/* Adds "network" and "allowInternetAccess", from what cordon_sandbox_inspect says. */
void e2b_network_describe(const json_t *record, json_t *description);
