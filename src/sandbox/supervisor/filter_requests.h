/* Replacing the filter on a sandbox's network: see policy/network_filter.h. */
#pragma once

#include "sandbox/supervisor/supervisor.h"

/* Refuses the filter that the sandbox was created with, if it could not have been given later. */
int filter_requests_check_initial(struct supervisor *supervisor, cordon_error *error);
/* Serves SANDBOX_FILTER, and answers unless it fails. */
int filter_requests_serve(struct connection *connection, struct cursor *body, cordon_error *error);
