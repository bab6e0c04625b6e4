#include "sandbox/core/release.h"

#include "base/scope.h"
#include "network/gate.h"
#include "protocol/tunnel.h"
#include "sandbox/core/allow_list.h"
#include "sandbox/core/events.h"
#include "sandbox/core/fallback_limits.h"
#include "sandbox/core/guest_cleanup.h"
#include "sandbox/core/port_connections.h"
#include "sandbox/core/protection_audit.h"
#include "sandbox/core/run_record.h"
#include "sandbox/core/slot_table.h"
#include "sandbox/core/sockets.h"

void release_early(struct keeper *keeper)
{
    /* A stage is sealed only once its overlay has gone. */
    if (keeper->provider->local && keeper->provider->local->kill && !keeper->stage)
        keeper->provider->local->kill(&keeper->instance);
}

/* The cleaner is let go before the last of them, so that its end overlaps that work. */
static void remove_groups(struct keeper *keeper)
{
    while (keeper->slots)
        slot_table_remove(keeper, keeper->slots);
    cleaner_release(&keeper->cleaner);
    resource_group_destroy(take_pointer(&keeper->files_group));
    resource_group_destroy(take_pointer(&keeper->group));
    cleaner_stop(&keeper->cleaner);
}

void release_resources(struct keeper *keeper)
{
    gate_close(take_pointer(&keeper->gate));
    allow_list_close(keeper);
    port_connections_close(keeper);
    channel_close(take_pointer(&keeper->channel));
    tunnel_close(take_pointer(&keeper->tunnel));
    close_fd(&keeper->instance.guest.channel);
    guest_cleanup_close(keeper);
    if (keeper->provider)
        keeper->provider->destroy(&keeper->instance);
    sockets_close(keeper);
    protection_audit_close(keeper); /* now that nothing can run, and while the cleaner would still stand in */
    events_close(keeper);
    run_record_close(keeper);
    remove_groups(keeper);
    setup_free(&keeper->instance.guest.setup);
    fallback_limits_free(&keeper->fallback_limits);
    strings_free(&keeper->instance.local.scratch_folders);
    strings_free(&keeper->instance.guest.env);
    strings_free(&keeper->env);
    buffer_free(&keeper->evidence_told);
}
