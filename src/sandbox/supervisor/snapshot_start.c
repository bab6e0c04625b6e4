#include "sandbox/supervisor/snapshot_start.h"

#include "base/scope.h"
#include "os/places.h"
#include "sandbox/snapshot/stored_policy.h"
#include "sandbox/supervisor/record_updates.h"
#include "store/snapshot/catalogue.h"
#include "store/snapshot/own_files.h"
#include "store/snapshot/sweep.h"
#include "workspace/snapshot/verification.h"

#include <string.h>

/* A policy file's relative paths are to mean what they meant, and never something of today's directory. */
static int return_to_directory(const struct snapshot *snapshot, cordon_error *error)
{
    char state[PATH_MAX];
    if (place_state(state, error) < 0 || setenv("CORDON_STATE_DIR", state, 1) < 0)
        return -CORDON_ERROR_SYSTEM;
    return snapshot->directory && chdir(snapshot->directory) == 0 ? 0 : place_leave_directory(error);
}

static int take_on_snapshot(struct supervisor *supervisor, cordon_error *error)
{
    struct snapshot *snapshot = supervisor->restored = catalogue_open(supervisor->policy->from, error);
    cordon_policy *policy = snapshot ? stored_policy_resolve(snapshot, supervisor->policy, error) : NULL;
    if (!policy)
        return -error->code;
    cordon_policy_free(supervisor->policy);
    supervisor->policy = policy;
    record_update_detail(supervisor, snapshot->is_passing ? "forked_from" : "snapshot",
                         json_text(snapshot->is_passing ? snapshot->sandbox : snapshot->id));
    supervisor->snapshot_history.own_files = own_files_read_list(snapshot);
    int status = verification_read_small(snapshot, error);
    return status < 0 ? status : return_to_directory(snapshot, error);
}

int snapshot_start_resolve(struct supervisor *supervisor, cordon_error *error)
{
    char directory[PATH_MAX];
    int status = supervisor->policy->from ? take_on_snapshot(supervisor, error) : 0;
    if (status == 0 && getcwd(directory, sizeof(directory)) && !(supervisor->directory = strdup(directory)))
        return fail_memory(error);
    return status;
}

void snapshot_start_release(struct supervisor *supervisor)
{
    if (!supervisor->restored)
        return;
    snapshot_free(take_pointer(&supervisor->restored));
    snapshots_sweep();
}
