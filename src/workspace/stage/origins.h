/* An overlay does not record that a file took the place of one of the host's, as with `sed -i`. If the host then
 * deletes its own, the staged one looks new, and a commit would bring it back. So the keeper watches the upper layer,
 * and logs for each name that appears there what the host had at that moment. Only folders that both sides have are
 * watched. The log may have gaps, and a scan then assumes the worst. */
#pragma once

#include "workspace/stage/handle.h"

#define STAGE_ORIGINS "origins"

/* The host had nothing there when the keeper looked, but had changed the folder since the name appeared. */
#define ORIGIN_INODE_UNKNOWN UINT64_MAX

struct loop;

/* For STAGE_KIND_OVERLAY, until origins_stop. */
int stage_watch_origins(struct stage *stage, struct loop *loop, cordon_error *error);
/* Gives a sorted list in which `base.inode` is that of the host's file, or 0 for a name that was new. */
int origins_load(const struct stage *stage, struct changes *origins, cordon_error *error);
void origins_stop(struct stage *stage);
