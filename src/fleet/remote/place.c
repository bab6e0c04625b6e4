#include "fleet/remote/place.h"

#include "base/scope.h"
#include "fleet/query/host_query.h"
#include "fleet/status/host_fit.h"
#include "policy/config.h"
#include "policy/isolation.h"
#include "policy/policy.h"

enum { FIT_WITHIN_MS = 30 * 1000 };

static void probe(void *query, size_t index)
{
    host_query_await(query, index);
}

int remote_place(const cordon_policy *policy, struct placement *placement, cordon_error *error)
{
    AUTO_POLICY cordon_policy *fallback = policy ? NULL : cordon_policy_new(error);
    AUTO(config_free) struct config config = { 0 };
    AUTO(placement_options_free) struct placement_options options = { 0 };
    struct isolation isolation;
    if (!policy && !(policy = fallback))
        return fail_memory(error);
    int status = config_load(&config, error);
    if (status < 0 || (status = isolation_resolve(policy, &config, &isolation, error)) < 0 ||
        (status = placement_list(policy, &config.hosts, &options, error)) < 0)
        return status;
    AUTO_JSON json_t *request = host_fit_request(policy, &isolation);
    AUTO_HOST_QUERY query = { .hosts = &options.hosts, .request = request, .work_ms = FIT_WITHIN_MS };
    return request ? placement_choose(&options, probe, &query, placement, error) : fail_memory(error);
}
