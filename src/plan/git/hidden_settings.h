/* The guard learns a repository's settings from inside the sandbox. This makes rules of those that it cannot read or
 * follow there: the repositories above the workspace, hidden includes, and paths that lead through the host's links. */
#pragma once

#include "plan/planner.h"

planner_step git_hidden_settings_guard;
