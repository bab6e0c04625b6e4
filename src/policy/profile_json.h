/* Profiles as `cordon profiles` and the API report them. */
#pragma once

#include "base/json.h"
#include "policy/profile.h"

/* All about one profile, without the values of its variables. NULL when out of memory. */
json_t *profile_json(const struct profile *profile);
/* An array of the same for every profile, each with its "source". A broken file has "id", "path" and "error" only. */
json_t *profiles_json(cordon_error *error);
