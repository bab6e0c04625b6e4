/* A tool that obeys a link obeys what it leads to. */
#pragma once

#include "workspace/guard/state.h"

/* If the link is guarded, marks the way and the end. Returns whether it was, and then sets where it leads. */
bool guarded_links_follow(struct guard *guard, const char *path, char target[PATH_MAX]);
