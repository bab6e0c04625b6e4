/* E2B's uploadUrl and downloadUrl. A client signs one operation on one path, as one user and perhaps until some time,
 * with the sandbox's pass. Whoever has the URL can do that and nothing else, until the token is revoked. */
#pragma once

#include "apps/server/core/request.h"

bool signed_url_is_used(const struct request *request);
/* Checks the signature, names its sandbox in request->target, and gives the pass that it was made with. */
int signed_url_check(struct request *request, char pass[TENANT_PASS_SIZE]);
