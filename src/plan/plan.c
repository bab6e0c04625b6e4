#include "plan/plan.h"

#include "base/scope.h"

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    cordon_policy_free(plan->policy);
    config_free(&plan->config);
    free(plan->user);
    free(plan->home);
    free(plan->workspace);
    free(plan->repository);
    free(plan->cwd);
    strings_free(&plan->env);
    strings_free(&plan->stated_env);
    secret_list_free(&plan->secrets);
    json_decref(plan->registries);
    strings_free(&plan->registry_env);
    devices_free(&plan->devices);
    socket_grants_free(&plan->sockets);
    view_free(&plan->view);
    private_root_free(&plan->root);
    strings_free(&plan->folders_to_make);
    strings_free(&plan->missing_grants);
    strings_free(&plan->folders_made);
    for (size_t i = 0; i < plan->guarded_count; i++) {
        free(plan->guarded[i].path);
        free(plan->guarded[i].link_text);
    }
    free(plan->guarded);
    strings_free(&plan->unprotected);
    guard_setup_free(&plan->rules);
    strings_free(&plan->notices);
    free(plan);
}

/* Copies for another host are judged there. */
bool plan_defers_writes(const struct plan *plan)
{
    return plan->policy->nested && !plan->policy->on_copies;
}

bool plan_has_gate(const struct plan *plan)
{
    const cordon_policy *policy = plan->policy;
    bool learns_hosts = policy->learning && policy->net != NET_FULL && plan->isolation.mode != MODE_STRICT;
    return learns_hosts || policy->allow_host.count || policy->host_port.count || policy->publish.count ||
           policy->ask || policy->allow_registry.count;
}

bool plan_may_gain_gate(const struct plan *plan)
{
    return !plan_has_gate(plan) && plan->policy->net == NET_NONE && plan->isolation.mode != MODE_STRICT &&
           !plan->keeps_resolver;
}

json_t *plan_policy_json(const struct plan *plan)
{
    AUTO_FREE char *stated = cordon_policy_json(plan->policy, NULL);
    AUTO_JSON json_t *policy = stated ? json_loads(stated, 0, NULL) : NULL;
    json_t *effective =
        json_pack("{ss ss ss so so}", "mode", mode_name(plan->isolation.mode), "tier", tier_name(plan->isolation.tier),
                  "net", plan->policy->net == NET_FULL ? "full" : "none", "workspace",
                  json_text(plan->workspace_is_empty ? NULL : plan->workspace), "cwd", json_text(plan->cwd));
    return json_object_update_new(policy, effective) < 0 ? NULL : take_pointer(&policy);
}
