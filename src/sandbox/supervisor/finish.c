#include "sandbox/supervisor/finish.h"

#include "base/scope.h"
#include "policy/profile_use.h"
#include "sandbox/core/freeze.h"
#include "sandbox/supervisor/exec_table.h"
#include "sandbox/supervisor/profile_commands.h"
#include "sandbox/supervisor/profile_outputs.h"
#include "sandbox/supervisor/reachability.h"
#include "sandbox/supervisor/record_updates.h"
#include "sandbox/supervisor/snapshot_requests.h"
#include "sandbox/supervisor/snapshot_start.h"
#include "sandbox/unsaved/unsaved_files.h"
#include "workspace/stage/apply.h"
#include "workspace/stage/folder.h"

enum { READERS_TIMEOUT_MS = 1000 };

static bool readers_are_served(const struct supervisor *supervisor)
{
    for (const struct connection *connection = supervisor->connections; connection; connection = connection->next)
        if (connection->reader.exec || channel_backlog_bytes(connection->channel))
            return false;
    return true;
}

/* The outputs are taken once nobody writes them, and the teardown still finds what the set-up left running. */
static void finish_profile(struct supervisor *supervisor)
{
    const struct profile *profile = supervisor->policy->profile;
    if (!profile || supervisor->keeper->lost || profile->outputs.count + profile->teardown.count == 0)
        return;
    exec_table_stop_all(supervisor);
    if (record_reachable(&supervisor->record))
        profile_outputs_collect(supervisor);
    profile_commands_tear_down(supervisor);
}

static void keep_unsaved_files(struct supervisor *supervisor)
{
    if (!supervisor->keeper->unsaved || supervisor->keeper->lost || !record_reachable(&supervisor->record))
        return;
    exec_table_stop_all(supervisor);
    unsaved_files_fetch_now(supervisor->keeper);
}

static void discard_stage(const char *id)
{
    cordon_error cause;
    AUTO_STAGE *stage = stage_open(id, OPEN_EVEN_DAMAGED, &cause);
    if (stage)
        (void)stage_discard(stage, &cause);
    else if (cause.code == CORDON_ERROR_NOT_FOUND) /* the launch failed before it had a stage */
        stage_update_record(id, false, NULL);
}

void finish_sandbox(struct supervisor *supervisor)
{
    snapshot_requests_close(supervisor);
    record_update_ending(supervisor);
    if (supervisor->keeper) {
        freeze_release_all(supervisor->keeper);
        int remains = reachability_await_reach(supervisor);
        finish_profile(supervisor);
        keep_unsaved_files(supervisor);
        keeper_close(take_pointer(&supervisor->keeper));
        reachability_await_removal(supervisor, remains);
    }
    snapshot_start_release(supervisor);
    supervisor_await(supervisor, readers_are_served, READERS_TIMEOUT_MS);
    if (supervisor->folder < 0)
        return;
    /* The lock goes last: until then, nobody else touches the record. */
    sandbox_folder_unlink_name(supervisor->state, supervisor->record.name, supervisor->record.id);
    if (record_update_ended(supervisor))
        sandbox_folder_remove(supervisor->state, supervisor->record.id);
    /* Nobody has worked in the stage of a sandbox that was never ready. */
    if (supervisor->recorded && supervisor->record.staged && !record_reachable(&supervisor->record))
        discard_stage(supervisor->record.id);
}
