#include "apps/server/e2b/e2b_network.h"

#include "api/tenant_sandbox.h"
#include "apps/server/core/handlers.h"
#include "apps/server/core/reply.h"
#include "apps/server/formats/fields.h"
#include "apps/server/storage/attachments.h"

static struct tenant_filter filter_of(const json_t *network, const json_t *internet_access)
{
    return (struct tenant_filter){ json_is_false(internet_access), json_object_get(network, "denyOut"),
                                   json_object_get(network, "allowOut") };
}

/* A request that says nothing of it leaves a snapshot's filter in place. */
int e2b_network_apply(cordon_policy *policy, const json_t *body, bool true_is_a_demand, cordon_error *error)
{
    static const struct field fields[] = {
        { "allowOut", .type = FIELD_TEXTS },
        { "denyOut", .type = FIELD_TEXTS },
        { "allowPublicTraffic", .type = FIELD_SWITCH },
        { "maskRequestHost", .type = FIELD_TEXT },
        { "rules", .type = FIELD_OBJECT },
        { 0 },
    };
    json_t *network = json_object_get(body, "network");
    const json_t *access = json_object_get(body, "allow_internet_access");
    bool demands_access = json_is_true(access) && true_is_a_demand;
    int status = network ? fields_check(network, fields, error) : 0;
    if (status < 0)
        return status;
    if (demands_access && !tenant_has_network(policy))
        return fail(error, CORDON_ERROR_REFUSED,
                    "allow_internet_access: template '%s' has no network; use a profile with allow_host",
                    tenant_profile_id(policy));
    const struct tenant_filter filter = filter_of(network, access);
    bool is_stated = demands_access || filter.is_offline || filter.denied || filter.excepted;
    return is_stated ? tenant_sandbox_plan_filter(policy, &filter, error) : 0;
}

void e2b_network_describe(const json_t *record, json_t *description)
{
    const json_t *filter = json_object_get(record, "network_filter");
    json_t *network = json_object();
    if (json_array_size(json_object_get(filter, "excepted")))
        json_object_set(network, "allowOut", json_object_get(filter, "excepted"));
    if (json_array_size(json_object_get(filter, "denied")))
        json_object_set(network, "denyOut", json_object_get(filter, "denied"));
    json_object_set_new(description, "network", network);
    if (json_is_true(json_object_get(filter, "offline")))
        json_object_set_new(description, "allowInternetAccess", json_false());
}

int e2b_update_network(struct request *request)
{
    static const struct field fields[] = {
        { "allowOut", .type = FIELD_TEXTS },
        { "denyOut", .type = FIELD_TEXTS },
        { "allow_internet_access", .type = FIELD_SWITCH },
        { "rules", .type = FIELD_OBJECT },
        { 0 },
    };
    json_t *body = request->body;
    const json_t *metadata = json_object_get(request->record, "metadata");
    if (fields_check(body, fields, &request->error) < 0 ||
        attachments_check_same_rules(request, metadata, json_object_get(body, "rules")) < 0)
        return request_failed(request);
    const struct tenant_filter filter = filter_of(body, json_object_get(body, "allow_internet_access"));
    return reply_done(request, tenant_sandbox_set_filter(request->sandbox, &filter, &request->error));
}
