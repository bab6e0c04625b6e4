/* Gives the sandbox the user's git settings, less credentials, from every place where git itself would look. */
#pragma once

#include "plan/planner.h"

/* Puts copies into the private home, and protects the hooks that they name. */
planner_step git_settings_copy;
