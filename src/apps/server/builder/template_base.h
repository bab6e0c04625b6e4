/* What a build starts from: a profile, or a snapshot of the tenant's. */
#pragma once

#include "apps/server/core/request.h"

/* {profile, definition} or {snapshot}, and its settings, for a recipe's fromImage or fromTemplate. It differs whenever
 * the base does, so it also begins the hash of the build's layers. */
json_t *template_base_find(struct request *request, const json_t *recipe);
/* Whether the tenant has a profile by that name, which therefore is a template already. */
bool template_base_is_profile(const struct tenant *tenant, const char *name);
