/* Who a native sandbox is on the host.
 *
 * An ordinary caller is simply itself. Root's sandbox runs as a uid that owns nothing, so that root's files and kernel
 * settings are as closed to it as to anyone; inside it is still uid 0, and id-mapped mounts make the workspace and the
 * grants its own. */
#pragma once

#include "plan/plan.h"
#include "providers/native/root_mounts.h"

struct identity {
    bool stand_in; /* root's sandbox, under the unprivileged ids below */
    uid_t host_uid;
    gid_t host_gid;
    char uid_map[48], gid_map[48];
};

/* With `allow_stand_in` false, root stays itself: the way out where a file system cannot be id-mapped. */
void identity_choose(const struct plan *plan, bool allow_stand_in, struct identity *identity);

/* Maps the ids of the guest's user namespace and, for a stand-in, the trees that are open. CORDON_ERROR_UNAVAILABLE
 * where that cannot be. */
int identity_map(const struct identity *identity, pid_t guest, struct root *root, cordon_error *error);
