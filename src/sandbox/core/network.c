#include "sandbox/core/network.h"

#include "base/scope.h"
#include "os/network_namespace.h"
#include "protocol/gate.h"
#include "sandbox/core/port_connections.h"

static bool leaves_network_unconfigured(const struct provider *provider)
{
    return provider->local && provider->local->leaves_network_unconfigured;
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

int network_open_gate(struct keeper *keeper, const struct gate_listener *listener, cordon_error *error)
{
    if (!plan_has_gate(keeper->plan) || !(keeper->instance.offer.capabilities & CAN(NETWORK_ALLOW_LIST)))
        return 0;
    if (!(keeper->gate = gate_open(keeper->loop, keeper->plan->policy, listener, keeper, error)) ||
        gate_add_secrets(keeper->gate, &keeper->plan->secrets, error) < 0)
        return -error->code;
    /* A failure here may only mean that the launch has failed, which has a better explanation coming. */
    if (leaves_network_unconfigured(keeper->provider))
        connect_gate(keeper, NULL);
    return 0;
}

static void put_on_standby(struct keeper *keeper, const struct gate_listener *listener)
{
    bool is_possible = plan_may_gain_gate(keeper->plan) && keeper->evidence.takes_rule_changes &&
                       (keeper->instance.offer.capabilities & CAN(NETWORK_ALLOW_LIST));
    keeper->gate_on_standby = is_possible && !keeper->gate ? listener : NULL;
    if (keeper->gate_on_standby)
        channel_post(keeper->channel, GATE_STAND_BY, 0, NULL);
}

int network_wake_gate(struct keeper *keeper, cordon_error *error)
{
    if (!keeper->gate_on_standby)
        return 0;
    if (!(keeper->gate = gate_open(keeper->loop, keeper->plan->policy, keeper->gate_on_standby, keeper, error)) ||
        gate_add_secrets(keeper->gate, &keeper->plan->secrets, error) < 0) {
        gate_close(take_pointer(&keeper->gate));
        return -error->code;
    }
    keeper->gate_on_standby = NULL;
    gate_attach(keeper->gate, keeper->channel);
    return 0;
}

int network_handle(struct keeper *keeper, struct message *message, cordon_error *error)
{
    if (message->type == GATE_CONNECTED) {
        port_connections_deliver(keeper, message);
        return 0;
    }
    if (message->type == GATE_CANNOT_STAND_BY) {
        keeper->gate_on_standby = NULL;
        return 0;
    }
    int status = message->type == GATE_LOOKUP ? network_wake_gate(keeper, error) : 0;
    return status < 0 ? status : gate_handle(keeper->gate, message, error);
}

int network_finish_gate(struct keeper *keeper, const struct gate_listener *listener, bool required, cordon_error *error)
{
    const struct instance *instance = &keeper->instance;
    /* bwrap gives loopback only its first addresses. All but some look-ups work with those. */
    if (!keeper->gate && !instance->guest.tunnelled && !leaves_network_unconfigured(keeper->provider) &&
        (instance->guest.walls & WALL_NETWORK_NAMESPACE))
        (void)network_namespace_raise_loopback(instance->local.guest_pid, NULL);
    put_on_standby(keeper, listener);
    if (keeper->plan->policy->ask && keeper->gate && !keeper->evidence.takes_rule_changes)
        return fail(error, CORDON_ERROR_REFUSED,
                    "Cordon inside the sandbox is too old for --ask: build its image again");
    if (!keeper->gate || gate_is_attached(keeper->gate) || connect_gate(keeper, error) == 0)
        return 0;
    gate_close(take_pointer(&keeper->gate));
    offer_withdraw(&keeper->instance.offer, CAN(NETWORK_ALLOW_LIST) | CAN(NETWORK_ADDRESS_RULES), NULL);
    return required ? fail(error, CORDON_ERROR_REFUSED, "no network_allow_list: %s", error->message) : 0;
}
