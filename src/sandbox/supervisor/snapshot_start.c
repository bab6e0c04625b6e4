#include "sandbox/supervisor/snapshot_start.h"

#include "base/scope.h"
#include "os/places.h"
#include "policy/policy.h"
#include "sandbox/snapshot/stored_policy.h"
#include "sandbox/supervisor/fork_environment.h"
#include "sandbox/supervisor/record_updates.h"
#include "store/snapshot/catalogue.h"
#include "store/snapshot/own_files.h"
#include "store/snapshot/sweep.h"
#include "workspace/snapshot/verification.h"

#include <string.h>

/* A policy file's relative paths are to mean what they meant, and never something of today's directory. */
static int return_to_origin(const struct snapshot *snapshot, const cordon_policy *changes, cordon_error *error)
{
    char state[PATH_MAX];
    if (place_state(state, error) < 0 || setenv("CORDON_STATE_DIR", state, 1) < 0)
        return -CORDON_ERROR_SYSTEM;
    int status = snapshot->is_passing ? fork_environment_adopt(state, snapshot->sandbox, changes, error) : 0;
    if (status < 0)
        return status;
    return snapshot->directory && chdir(snapshot->directory) == 0 ? 0 : place_leave_directory(error);
}

static int check_workspace(const struct snapshot *snapshot, const cordon_policy *policy, cordon_error *error)
{
    if (!policy->workspace || access(policy->workspace, F_OK) == 0 || errno != ENOENT)
        return 0;
    return fail(error, CORDON_ERROR_INVALID,
                "the workspace of snapshot %s, '%s', has gone: make that folder again. It may stay empty", snapshot->id,
                policy->workspace);
}

/* The worker has made new copies from them: see fleet/serve/worker_snapshots.h. */
static void forget_host_folders(struct snapshot *snapshot)
{
    size_t kept = 0;
    for (size_t i = 0; i < snapshot->part_count; i++) {
        if (snapshot->parts[i].kind == PART_WRITTEN)
            snapshot->parts[kept++] = snapshot->parts[i];
        else
            free(snapshot->parts[i].path);
    }
    snapshot->part_count = kept;
}

static int take_on_snapshot(struct supervisor *supervisor, cordon_error *error)
{
    struct snapshot *snapshot = supervisor->restored = catalogue_open(supervisor->policy->from, error);
    if (snapshot && snapshot->host)
        return fail(error, CORDON_ERROR_INVALID, "snapshot %s is on the host '%s': leave out --on", snapshot->id,
                    snapshot->host);
    cordon_policy *policy = snapshot ? stored_policy_resolve(snapshot, supervisor->policy, error) : NULL;
    if (!policy)
        return -error->code;
    AUTO_POLICY cordon_policy *changes = supervisor->policy;
    supervisor->policy = policy;
    record_update_detail(supervisor, snapshot->is_passing ? "forked_from" : "snapshot",
                         json_text(snapshot->is_passing ? snapshot->sandbox : snapshot->id));
    supervisor->snapshot_history.own_files = own_files_read_list(snapshot);
    int status = verification_read_small(snapshot, error);
    if (status < 0 || (status = check_workspace(snapshot, policy, error)) < 0)
        return status;
    if (policy->on_copies) /* its caller has sent the variables, and it is in its own work folder */
        forget_host_folders(snapshot);
    return policy->on_copies ? 0 : return_to_origin(snapshot, changes, error);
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
