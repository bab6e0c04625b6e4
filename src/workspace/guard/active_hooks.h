/* A command cannot switch off the hooks in the git folder of the workspace's own repository. Those in a work tree come
 * and go with a checkout, so they can be removed like any guarded file. */
#pragma once

#include "workspace/guard/state.h"

/* Whether the path is such a hook, is on the way to one, or is a link in their folder's place. It touches files only
 * for the few names that may be. */
bool active_hooks_need(struct guard *guard, const char *path, const struct guard_match *match);
