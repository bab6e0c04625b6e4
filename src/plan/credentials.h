/* The well-known places of keys and tokens, which stay hidden even within a grant. */
#pragma once

#include "plan/planner.h"

/* The store that a clean path is in by its name alone, as a path from `home` or an absolute one; or NULL. */
const char *credentials_store_of(const char *home, const char *path);

/* Whether the host's `real` is in a credential store or under a --deny. For a file that is copied in, which the covers
 * of later steps cannot reach. */
bool credentials_must_stay_hidden(const struct planner *planner, const char *real);
/* The same for --deny alone. */
bool credentials_are_denied(const struct planner *planner, const char *real);

/* Also refuses a grant within a store, unless the deployment config allows that. */
planner_step credentials_hide;
