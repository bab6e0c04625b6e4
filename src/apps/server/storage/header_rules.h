/* E2B's network `rules`: for each host, headers that its requests get on their way out. */
#pragma once

#include "apps/server/core/request.h"

/* `rules` may be NULL. A value may name stored secrets as ${e2b.secrets.NAME}. */
int header_rules_apply(struct request *request, cordon_policy *policy, const json_t *rules);
