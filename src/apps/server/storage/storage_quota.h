/* A token's storage: its snapshots, and all that tenant_store.h keeps for it. */
#pragma once

#include "apps/server/core/request.h"

/* Measures it now. Refuses with 429 if more than the quota is in use; `room_bytes` may be NULL. */
int storage_quota_check(struct request *request, uint64_t *room_bytes);

/* Counts bytes that are about to be written, or refuses them with 429. They count until they are released. */
int storage_quota_reserve(struct request *request, uint64_t bytes);
/* `stay` if they are now in a file. */
void storage_quota_release(const struct tenant *tenant, uint64_t bytes, bool stay);
