/* The policy that a snapshot keeps, and what a sandbox that starts from it makes of that. It is only a policy: the plan
 * is made anew, under the deployment config of the day. */
#pragma once

#include "plan/plan.h"
#include "store/snapshot/snapshot.h"

/* `stated` is what the sandbox was created with. It loses what only one sandbox can have, and any secret's value. */
int stored_policy_write(const cordon_policy *stated, const struct plan *plan, struct snapshot *snapshot,
                        cordon_error *error);
/* With "from" set. */
cordon_policy *stored_policy_read(const struct snapshot *snapshot, cordon_error *error);
/* The policy of a new sandbox. `asked` has "from", and is either changes or made by stored_policy_read. */
cordon_policy *stored_policy_resolve(const struct snapshot *snapshot, const cordon_policy *asked, cordon_error *error);
