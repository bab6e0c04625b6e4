/* Starting a long-lived sandbox on this host. Its keeper does all the work, so that a creator who is killed leaves
 * nothing half made. */
#pragma once

#include "client/sandbox.h"

/* Uses the handle's id if it has one, and else gives it the new one. `owner` and `metadata` may be NULL. */
int local_create(cordon_sandbox *sandbox, const cordon_policy *policy, const char *owner, const char *metadata,
                 cordon_error *error);
