/* What a policy would come to, on the host that it would be sent to. */
#include "fleet/local/explain.h"
#include "base/scope.h"
#include "fleet/remote/place.h"
#include "policy/policy.h"

static json_t *explain_here(const cordon_policy *policy, cordon_error *error)
{
    AUTO_POLICY cordon_policy *here = cordon_policy_copy(policy, error);
    if (!here || cordon_policy_set(here, "on", HOST_LOCAL, error) < 0)
        return NULL;
    return local_explain(here, NULL, error);
}

static json_t *explain_there(const cordon_policy *policy, const json_t *fit)
{
    return json_pack("{si sO sO sO sO so}", "schema_version", SCHEMA_VERSION, "mode", json_object_get(fit, "mode"),
                     "tier", json_object_get(fit, "tier"), "provider", json_object_get(fit, "provider"), "missing",
                     json_object_get(fit, "missing"), "policy", policy_json(policy));
}

/* The report gains "host" and "placement". Of another host's plan it has only what that host predicts. */
static json_t *explain_placed(const cordon_policy *policy, cordon_error *error)
{
    AUTO(placement_free) struct placement placement = { 0 };
    if (remote_place(policy, &placement, error) < 0)
        return NULL;
    error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    json_t *report = host_is_local(placement.host) ? explain_here(policy, error) : explain_there(policy, placement.fit);
    if (!report)
        return NULL;
    json_object_set_new(report, "host", json_text(placement.host));
    json_object_set(report, "placement", placement.considered);
    return report;
}

char *cordon_explain(const cordon_policy *policy, const char *const *subjects, cordon_error *error)
{
    bool is_placed = !(subjects && subjects[0]) && placement_is_asked(policy);
    json_t *report = is_placed ? explain_placed(policy, error) : local_explain(policy, subjects, error);
    return report ? json_finish(report, error) : NULL;
}
