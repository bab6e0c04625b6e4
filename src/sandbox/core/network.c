#include "sandbox/network.h"

#include "base/scope.h"
#include "network/namespace.h"
#include "providers/common/host_kernel.h"
#include "sandbox/job_state.h"

enum { JOB_MAX_NETWORK_FAILURES = 20 };

static bool leaves_network_bare(const struct provider *provider)
{
    return provider->local && provider->local->leaves_network_bare;
}

static void on_denied(void *owner, const struct verdict *verdict)
{
    keeper_record_denial(owner, "network", verdict->target, verdict->rule, verdict->remedy);
}

static void note_failure(struct strings *failures, const char *text)
{
    if (failures->count < JOB_MAX_NETWORK_FAILURES && !strings_contain(failures, text))
        strings_add(failures, text);
}

static void on_troubled(void *owner, const char *text)
{
    const struct keeper *keeper = owner;
    if (!keeper->last_job_number)
        note_failure(&keeper->plan->notices, text);
    for (struct job *job = keeper->jobs; job; job = job->next)
        if (job->phase != PHASE_FINISHED)
            note_failure(&job->network_failures, text);
}

static int connect_gate(struct keeper *keeper, cordon_error *error)
{
    const struct instance *instance = &keeper->instance;
    /* An engine prepares its own sandbox's network, and has no routes to give. */
    int status = instance->guest.tunnelled ? 0 : gate_prepare_network(keeper->gate, instance->local.guest_pid, error);
    if (status == 0)
        gate_attach(keeper->gate, keeper->channel);
    return status;
}

int keeper_open_gate(struct keeper *keeper, cordon_error *error)
{
    static const struct gate_listener listener = { .denied = on_denied, .troubled = on_troubled };
    if (!plan_has_gate(keeper->plan) || !(keeper->instance.offer.capabilities & CAN(NETWORK_ALLOW_LIST)))
        return 0;
    if (!(keeper->gate = gate_open(keeper->loop, keeper->plan->policy, &listener, keeper, error)))
        return -error->code;
    /* A failure here may only mean that the launch has failed, which has a better explanation coming. */
    if (leaves_network_bare(keeper->provider))
        connect_gate(keeper, NULL);
    return 0;
}

int keeper_finish_gate(struct keeper *keeper, bool required, cordon_error *error)
{
    const struct instance *instance = &keeper->instance;
    /* bwrap gives loopback only its first addresses. All but some look-ups work with those. */
    if (!keeper->gate && !instance->guest.tunnelled && !leaves_network_bare(keeper->provider) &&
        (instance->guest.walls & WALL_NETWORK_NAMESPACE))
        (void)namespace_raise_loopback(instance->local.guest_pid, NULL);
    if (!keeper->gate || gate_is_attached(keeper->gate) || connect_gate(keeper, error) == 0)
        return 0;
    gate_close(take_pointer(&keeper->gate));
    offer_withdraw(&keeper->instance.offer, CAN(NETWORK_ALLOW_LIST) | CAN(NETWORK_ADDRESS_RULES), NULL);
    return required ? fail(error, CORDON_ERROR_REFUSED, "no network_allow_list: %s", error->message) : 0;
}
