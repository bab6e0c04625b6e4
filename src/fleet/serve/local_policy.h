/* On the host: from the caller's request and the copies of its files to a policy of the host's own. */
#pragma once

#include "fleet/serve/work_folder.h"
#include "fleet/wire/launch_request.h"

/* Both sides' configs hold, so the policy gets the stricter mode and tier of the caller's and this host's. */
int local_policy_tighten(cordon_policy *policy, const struct isolation *callers, cordon_error *error);

/* Completes request->policy, and gives this process the environment from which its plan is to be made. Returns 1 if the
 * sandbox will see the copies at the caller's paths, and 0 if it will see them where they are. */
int local_policy_complete(struct launch_request *request, const struct work_folder *work, cordon_error *error);
