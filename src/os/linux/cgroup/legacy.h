/* Finds room for a sandbox on cgroup v1, where each controller may have a hierarchy of its own. It is tried first
 * wherever it has the controller, because joining it is far cheaper than joining v2. */
#pragma once

#include "os/linux/cgroup/hierarchy.h"

struct legacy_controller {
    const char *name;
    unsigned features;
};

enum { LEGACY_CONTROLLER_COUNT = 4 };
extern const struct legacy_controller legacy_controllers[LEGACY_CONTROLLER_COUNT];

/* Returns the features that a cgroup made in `folder` would have. */
unsigned legacy_find_parent(const struct membership *own, const struct legacy_controller *controller,
                            char folder[PATH_MAX]);
bool legacy_covers_swap(const char *folder);
/* A controller is in one hierarchy only. So for these features v2 cannot help, and has nothing to say of the cause. */
unsigned legacy_bound_features(const struct membership *own);
