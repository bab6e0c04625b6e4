#include "api/tenant_sandbox.h"

#include "base/scope.h"
#include "client/sandbox_connection.h"
#include "policy/network_filter.h"
#include "policy/policy.h"
#include "protocol/keeper.h"

bool tenant_sandbox_error_is_pause(const cordon_error *error)
{
    return error->code == CORDON_ERROR_CONFLICT && error->system_errno == SANDBOX_PAUSED_ERRNO;
}

int tenant_sandbox_check_running(cordon_sandbox *sandbox, cordon_error *error)
{
    cordon_error cause;
    if (sandbox_request(sandbox, SANDBOX_CHECK_RUNNING, NULL, NULL, &cause) == 0 ||
        !tenant_sandbox_error_is_pause(&cause))
        return 0;
    *error = cause;
    return -CORDON_ERROR_CONFLICT;
}

int tenant_sandbox_restart(cordon_sandbox *sandbox, cordon_error *error)
{
    return sandbox_request(sandbox, SANDBOX_RESTART, NULL, NULL, error);
}

char *tenant_sandbox_samples(cordon_sandbox *sandbox, cordon_error *error)
{
    char *report = NULL;
    sandbox_request(sandbox, SANDBOX_SAMPLES, NULL, &report, error);
    return report;
}

static int read_filter(const struct tenant_filter *stated, struct network_filter *filter, cordon_error *error)
{
    network_filter_free(filter);
    filter->is_offline = stated->is_offline;
    for (size_t i = 0; i < json_array_size(stated->denied); i++)
        strings_add(&filter->denied, json_string_value(json_array_get(stated->denied, i)));
    for (size_t i = 0; i < json_array_size(stated->excepted); i++)
        strings_add(&filter->excepted, json_string_value(json_array_get(stated->excepted, i)));
    return network_filter_check(filter, error);
}

int tenant_sandbox_plan_filter(cordon_policy *policy, const struct tenant_filter *filter, cordon_error *error)
{
    int status = read_filter(filter, &policy->filter, error);
    if (status < 0 || policy->net != NET_FULL || !network_filter_denies_all(&policy->filter))
        return status;
    AUTO_JSON json_t *options = json_pack("{ss sO?}", "net", "none", "allow_host", filter->excepted);
    return options ? policy_tighten_json(policy, options, error) : fail_memory(error);
}

int tenant_sandbox_set_filter(cordon_sandbox *sandbox, const struct tenant_filter *filter, cordon_error *error)
{
    AUTO(network_filter_free) struct network_filter read = { 0 };
    AUTO(buffer_free) struct buffer body = { 0 };
    int status = read_filter(filter, &read, error);
    if (status < 0)
        return status;
    buffer_put_string(&body, sandbox->actor);
    network_filter_put(&body, &read);
    return sandbox_request(sandbox, SANDBOX_FILTER, &body, NULL, error);
}
