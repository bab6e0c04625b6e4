#include "base/scope.h"
#include "policy/profile_apply.h"
#include "sandbox/supervisor/execs.h"
#include "sandbox/supervisor/reachability.h"
#include "sandbox/unsaved_files.h"

enum { READERS_PATIENCE_MS = 1000 };

static bool readers_are_served(const struct resident *resident)
{
    for (const struct connection *connection = resident->connections; connection; connection = connection->next)
        if (connection->reader.exec || channel_backlog_bytes(connection->channel))
            return false;
    return true;
}

/* The outputs are taken once nobody writes them, and the teardown still finds what the set-up left running. */
static void wind_down(struct resident *resident)
{
    const struct profile *profile = resident->policy->profile;
    if (!profile || resident->keeper->lost || profile->outputs.count + profile->teardown.count == 0)
        return;
    execs_stop(resident);
    if (record_reachable(&resident->record))
        outputs_collect(resident);
    recipe_tear_down(resident);
}

static void keep_unsaved_files(struct resident *resident)
{
    if (!resident->keeper->unsaved || resident->keeper->lost || !record_reachable(&resident->record))
        return;
    execs_stop(resident);
    unsaved_fetch_now(resident->keeper);
}

void resident_finish(struct resident *resident)
{
    ledger_ending(resident);
    if (resident->keeper) {
        int remains = reachability_await_reach(resident);
        wind_down(resident);
        keep_unsaved_files(resident);
        keeper_close(take_pointer(&resident->keeper));
        reachability_await_removal(resident, remains);
    }
    resident_await(resident, readers_are_served, READERS_PATIENCE_MS);
    if (resident->folder < 0)
        return;
    /* The lock goes last: until then, nobody else touches the record. */
    name_unlink(resident->state, resident->record.name, resident->record.id);
    if (ledger_close(resident))
        folder_remove(resident->state, resident->record.id);
    /* Nobody has worked in the stage of a sandbox that was never ready. */
    if (resident->recorded && resident->record.staged && !record_reachable(&resident->record))
        cordon_stage_discard(resident->record.id, NULL);
}
