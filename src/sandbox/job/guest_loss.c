#include "sandbox/job/guest_loss.h"

#include "base/scope.h"
#include "network/gate.h"
#include "sandbox/job/job_end.h"

void guest_loss_handle(struct keeper *keeper, const cordon_error *cause)
{
    if (keeper->lost)
        return;
    keeper->lost = true;
    if (keeper->launch_error) {
        *keeper->launch_error = *cause;
        keeper->ready = true; /* ends the wait */
        return;
    }
    gate_attach(keeper->gate, NULL);
    cordon_error explained = *cause;
    if (keeper->tunnel && keeper->provider->diagnose)
        keeper->provider->diagnose(&keeper->instance, &explained);
    channel_close(take_pointer(&keeper->channel));
    job_end_abandon_all(keeper, OUTCOME_FAILED, explained.message);
    if (keeper->listener && keeper->listener->lost)
        keeper->listener->lost(keeper->owner, &explained);
}
