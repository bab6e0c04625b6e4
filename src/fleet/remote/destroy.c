/* Destroying a sandbox on another host. The request is recorded first, so that it is repeated until the host has it. */
#include "fleet/remote/remote.h"

#include "base/scope.h"
#include "client/host_index.h"
#include "fleet/remote/mirror_sync.h"
#include "os/clock.h"
#include "policy/config.h"

/* The way to be rid of the records of a machine that will never answer again. */
static bool may_be_forgotten(const struct record *record)
{
    AUTO(config_free) struct config config = { 0 };
    return record->expires_at_ms < clock_wall_ms() && config_load(&config, NULL) == 0 &&
           !host_table_lookup(&config.hosts, record->host);
}

static int forget(const struct record *record, const char *actor, cordon_error *error)
{
    host_index_set(record->id, NULL);
    if (record->staged)
        mirror_sync_abandon_stage(record->id);
    const struct termination termination = { STATE_FAILED, actor,
                                             "its TTL has passed, and its host is no longer registered" };
    return mirror_end(record->id, &termination, error);
}

int remote_destroy(cordon_sandbox *sandbox, cordon_error *error)
{
    AUTO(record_free) struct record record = { 0 };
    AUTO(record_free) struct record after = { 0 };
    cordon_error cause;
    if (!mirror_find_open(sandbox->id, &record))
        return 0;
    if (may_be_forgotten(&record))
        return forget(&record, sandbox->actor, error) < 0 ? -CORDON_ERROR_SYSTEM : 1;
    int status = mirror_note(record.id, "destroy_requested_by", json_string(sandbox->actor), error);
    if (status < 0)
        return status;
    status = mirror_sync_alone(&record, false, &(struct notice_listener){ sandbox_notify, sandbox }, &cause);
    if (status == 0 && !mirror_find_open(sandbox->id, &after))
        return 1;
    return fail(error, status < 0 && !host_link_was_lost(&cause) ? cause.code : CORDON_ERROR_UNAVAILABLE,
                "sandbox %s may still exist: %s. It is destroyed when its host is next asked, or at the end of its TTL",
                record.id, status < 0 ? cause.message : "it is still being made");
}
