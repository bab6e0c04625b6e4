/* Making a sandbox for a tenant, within its quota and the server's capacity. */
#pragma once

#include "apps/server/core/request.h"

/* Sets request->sandbox. */
int provision_sandbox(struct request *request, const cordon_policy *policy, const json_t *metadata);
