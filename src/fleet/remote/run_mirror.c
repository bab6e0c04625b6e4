#include "fleet/remote/run_mirror.h"

#include "base/progress.h"
#include "base/scope.h"
#include "fleet/remote/mirror_sync.h"
#include "store/store.h"

#include <string.h>

void run_mirror_open(const struct remote_launch *launch, const char *id, char mirrored[SANDBOX_ID_SIZE])
{
    const struct plan *plan = launch->plan;
    cordon_error cause;
    struct record record = {
        .state = STATE_ACTIVE,
        .name = plan->policy->name,
        .profile = plan->policy->profile_name,
        .host = launch->host,
        .actor = actor_name(plan->policy->actor),
        .workspace = plan->workspace_is_empty ? NULL : plan->workspace,
        .details = "{\"one_shot\":true,\"remote\":{}}",
    };
    AUTO_STORE struct store *store = !mirrored[0] && sandbox_id_valid(id) ? store_open(&cause) : NULL;
    if (!store)
        return;
    memcpy(record.id, id, sizeof(record.id));
    int status = store_add(store, &record, &cause);
    if (status == -CORDON_ERROR_CONFLICT) {
        progress_tell(cause.message);
        record.name = NULL;
        status = store_add(store, &record, &cause);
    }
    if (status == 0)
        memcpy(mirrored, id, SANDBOX_ID_SIZE);
}

void run_mirror_close(const char *mirrored)
{
    AUTO(record_free) struct record record = { 0 };
    if (mirrored[0] && mirror_find_open(mirrored, &record))
        mirror_sync_alone(&record, false, NULL, NULL);
}
