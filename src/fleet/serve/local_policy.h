/* On the host: from the caller's orders and the copies of its files to a policy of the host's own. */
#pragma once

#include "fleet/wire/launch_request.h"
#include "fleet/serve/work_folder.h"

/* Each side's isolation holds, so the policy gets the stricter of the caller's and this host's. */
int arrival_tighten(cordon_policy *policy, const struct isolation *callers, cordon_error *error);

/* Completes orders->policy, and gives this process the environment from which its plan is to be made. Returns 1 if the
 * sandbox will see the copies at the caller's paths, and 0 if it will see them where they are. */
int arrival_settle(struct orders *orders, const struct berth *berth, cordon_error *error);
