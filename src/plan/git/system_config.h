/* Git's system-wide config is shown with the rest of /etc, and build machines are often given a token in it. */
#pragma once

#include "plan/git/signing.h"

/* If it holds a secret, puts a copy without that in its place. */
void git_system_config_cover(struct planner *planner, struct git_signing *signing);
