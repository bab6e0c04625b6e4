/* A token's snapshots: those of its own sandboxes, within its storage. */
#pragma once

#include "apps/server/core/request.h"

/* Of request->sandbox. `name` may be NULL. These return reports as cordon_snapshots has them. */
json_t *snapshots_take(struct request *request, const char *name);
/* An array, oldest first; an operator's has everybody's. `sandbox_id` may be NULL for any. */
json_t *snapshots_list(struct request *request, const char *sandbox_id);
/* By its whole id, or by a name that this token gave. Another's snapshot and none at all get the same answer. */
json_t *snapshots_find(struct request *request, const char *id_or_name);
/* As tenant_policy, for a snapshot that was found. */
cordon_policy *snapshots_policy(struct request *request, const char *id);
