/* Snapshots of sandboxes on other hosts. The files stay on the host, in a snapshot of its own. The caller keeps one
 * under the same id with what it must not take from a host: the policy as it was stated, by which it chooses the files
 * to send and those that may come back, and its stage's manifest. So names, listings and owners are the caller's alone.
 */
#pragma once

#include "client/sandbox.h"
#include "fleet/remote/launch.h"
#include "store/snapshot/snapshot.h"

/* At a sandbox's creation. A failure only rules its snapshots out. */
void remote_snapshots_keep_policy(const struct remote_launch *launch, const cordon_policy *stated);

/* Before the host is asked, so that a name that is taken costs nothing there. */
struct snapshot *remote_snapshots_begin(const cordon_sandbox *sandbox, const char *name, bool is_passing,
                                        cordon_error *error);
/* `report` is the host's. A passing snapshot lasts until it is freed. */
int remote_snapshots_publish(struct snapshot *snapshot, const char *report, cordon_error *error);

/* If the policy starts from a snapshot on another host, gives that and the whole policy, which is for that host. Leaves
 * both NULL for any other. */
int remote_snapshots_resolve(const cordon_policy *asked, struct snapshot **snapshot, cordon_policy **policy,
                             cordon_error *error);

/* These do the host's part. A host that is no longer registered counts as having removed it. */
int remote_snapshots_remove(const struct snapshot *snapshot, cordon_error *error);
int remote_snapshots_verify(const struct snapshot *snapshot, cordon_error *error);
