/* Who a native sandbox is on the host.
 *
 * An ordinary caller is simply itself. Root's sandbox runs as a uid that owns nothing, so that root's files and kernel
 * settings are as closed to it as to anyone; inside it is still uid 0 (see plan.h for --nested), and id-mapped mounts
 * make the workspace and the grants its own. With a private root, the other accounts are those of os/id_ranges.h. */
#pragma once

#include "plan/plan.h"
#include "providers/native/cache_overlays.h"
#include "providers/native/root_mounts.h"

struct host_identity {
    bool uses_spare_id; /* root's sandbox, under the unprivileged ids below */
    uid_t host_uid;
    gid_t host_gid;
    uid_t inner_uid;
    gid_t inner_gid;
    char uid_map[48], gid_map[48];
    const struct private_root *root; /* or NULL */
};

/* With `allow_spare_id` false, root stays itself: the way out where a file system cannot be id-mapped. */
void host_identity_choose(const struct plan *plan, bool allow_spare_id, struct host_identity *identity);

/* Maps the ids of the guest's user namespace and, with a spare id, the trees that are open. CORDON_ERROR_UNAVAILABLE
 * where that cannot be. */
int host_identity_map(const struct host_identity *identity, pid_t guest, struct root_mounts *root, cordon_error *error);
/* After that, the same for the caches' layers, which are all the caller's own. -1 with errno set. */
int host_identity_map_caches(const struct host_identity *identity, pid_t guest, const struct cache_overlays *caches);
