/* What holds for a path: the policy's rules first, and then the strictest of all that guard it by default. */
#pragma once

#include "workspace/guard/state.h"

/* The anchor of a path that the table, or a pattern of the deployment config, lists. */
#define CLASSIFY_LISTED SIZE_MAX

struct finding {
    struct guard_match match; /* `stays` only by a rule */
    /* The length of the folder that makes it guarded. It means the same while it moves with that folder. */
    size_t anchor;
};

struct finding classify_path(struct guard *guard, const char *path, mode_t type);
/* The path from the workspace that it is in, as the table takes it; or NULL. */
const char *classify_in_workspace(const struct guard *guard, const char *path);
/* Whether a link at the path would be listed, and so something in a folder there might. */
bool classify_leads_to_listed(const struct guard *guard, const char *path);
