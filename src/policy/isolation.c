#include "policy/isolation.h"

#include "base/text.h"
#include "policy/config.h"
#include "policy/provider_list.h"
#include "policy/setting.h"
#include "policy/tier.h"

/* The flag of a grant that only the gate can give, or NULL. */
static const char *gate_grant(const cordon_policy *policy)
{
    if (policy->secret.count)
        return "--secret";
    if (policy->headers.count)
        return "a rule for headers";
    if (policy->allow_registry.count)
        return "--allow-registry";
    return policy->ask ? "--ask" : NULL;
}

static int check_consistent(const cordon_policy *policy, cordon_error *error)
{
    if (policy->compose &&
        (policy->image || (policy->provider && !text_equal(policy->provider, policy_provider(policy)))))
        return fail(error, CORDON_ERROR_INVALID, "a Compose file takes neither --image nor another --provider");
    if (!policy->compose && (policy->service || policy->build_net == NET_FULL))
        return fail(error, CORDON_ERROR_INVALID, "--service and --build-net need a Compose file: use --compose");
    if (policy->provider && provider_list_tier(policy->provider) < policy_tier(policy))
        return fail(error, CORDON_ERROR_REFUSED, "the provider %s is of tier %s, but %s needs tier %s",
                    policy->provider, tier_name(provider_list_tier(policy->provider)),
                    policy->image ? "an image" : "the policy", tier_name(policy_tier(policy)));
    bool has_host_rules = policy_states(policy, "allow_host") || policy->deny_host.count || policy->resolve.count ||
                          policy->host_port.count || policy->publish.count;
    if (policy->net == NET_FULL && has_host_rules)
        return fail(error, CORDON_ERROR_INVALID,
                    "--net full shares the host's network and takes no host rules: leave out either --net full, or "
                    "--allow-host, --deny-host, --resolve, --host-port and --publish");
    if (policy->net == NET_FULL && gate_grant(policy))
        return fail(error, CORDON_ERROR_INVALID,
                    "--net full shares the host's network, where %s cannot act: leave out one of them",
                    gate_grant(policy));
    if (policy->workspace && policy->empty_workspace)
        return fail(error, CORDON_ERROR_INVALID, "give either --workspace or --empty-workspace, not both");
    return 0;
}

/* The flag of a grant that the policy holds, or NULL. */
static const char *network_grant(const cordon_policy *policy)
{
    if (policy->net == NET_FULL)
        return "--net full";
    if (policy->build_net == NET_FULL)
        return "--build-net full";
    if (policy->allow_host.count)
        return "--allow-host";
    if (policy->host_port.count)
        return "--host-port";
    if (policy->socket.count || policy->ssh_agent)
        return policy->ssh_agent ? "--ssh-agent" : "--socket";
    return policy->publish.count ? "--publish" : gate_grant(policy);
}

static int resolve_mode(const cordon_policy *policy, const struct config *config, enum mode *mode, cordon_error *error)
{
    *mode = config->mode_stated ? config->mode : MODE_STANDARD;
    if (policy_states(policy, "mode")) {
        if (config->mode_stated && policy->mode > config->mode)
            return fail(error, CORDON_ERROR_REFUSED,
                        "the mode %s is weaker than %s, which the deployment config or CORDON_REQUIRE_SANDBOX requires",
                        mode_name(policy->mode), mode_name(config->mode));
        *mode = policy->mode;
    }
    if (*mode == MODE_STRICT && network_grant(policy))
        return fail(error, CORDON_ERROR_REFUSED, "the mode strict refuses every network grant, and so %s",
                    network_grant(policy));
    if (policy->nested && (*mode == MODE_STRICT || config->refuses_nested))
        return fail(error, CORDON_ERROR_REFUSED, "%s refuses --nested, which opens more of the kernel to the command",
                    config->refuses_nested ? "the deployment config's allow_nested" : "the mode strict");
    return 0;
}

static int check_tier(enum tier tier, enum mode mode, const struct config *config, cordon_error *error)
{
    if (tier < config->min_tier)
        return fail(error, CORDON_ERROR_REFUSED, "%s gives tier %s, but the deployment config requires %s or above",
                    mode == MODE_DISABLED ? "the mode disabled" : "the policy", tier_name(tier),
                    tier_name(config->min_tier));
    if (mode == MODE_DISABLED && tier > TIER_NONE)
        return fail(error, CORDON_ERROR_REFUSED, "the policy asks for tier %s, but the mode disabled isolates nothing",
                    tier_name(tier));
    if (mode == MODE_STRICT && tier < TIER_PROCESS)
        return fail(error, CORDON_ERROR_REFUSED, "the mode strict needs tier process or above, not %s",
                    tier_name(tier));
    if (mode == MODE_STANDARD && tier < TIER_BASIC)
        return fail(error, CORDON_ERROR_REFUSED,
                    "the mode standard needs tier basic or above; running with no isolation takes --mode disabled");
    return 0;
}

int isolation_resolve(const cordon_policy *policy, const struct config *config, struct isolation *isolation,
                      cordon_error *error)
{
    enum mode mode = MODE_STRICT;
    int status = check_consistent(policy, error);
    if (status == 0)
        status = resolve_mode(policy, config, &mode, error);
    if (status < 0)
        return status;
    enum tier tier = policy_tier(policy);
    if (!policy_names_tier(policy) && mode == MODE_DISABLED)
        tier = TIER_NONE;
    else if (!policy_names_tier(policy) && tier < config->min_tier)
        tier = config->min_tier;
    status = check_tier(tier, mode, config, error);
    if (status == 0)
        *isolation = (struct isolation){ mode, tier, mode == MODE_PERMISSIVE ? config->min_tier : tier };
    return status;
}
