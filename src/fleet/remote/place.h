/* Choosing a host for a policy, by asking the real hosts side by side. */
#pragma once

#include "fleet/placement/placement.h"

/* `policy` may be NULL. `placement` is zeroed; call placement_free either way. */
int remote_place(const cordon_policy *policy, struct placement *placement, cordon_error *error);
