#include "apps/server/storage/snapshots.h"

#include "api/snapshots.h"
#include "apps/server/storage/storage_quota.h"
#include "apps/server/templates/retention.h"

enum { MAX_SNAPSHOTS = 10000 };

static int check_room(struct request *request)
{
    uint64_t count = 0;
    uint64_t bytes = 0;
    int status = snapshots_usage(request->tenant.owner, &count, &bytes, &request->error);
    if (status == 0 && count >= MAX_SNAPSHOTS)
        return refuse(request, MHD_HTTP_TOO_MANY_REQUESTS, "a token may have %d snapshots", MAX_SNAPSHOTS);
    return status < 0 ? status : storage_quota_check(request, NULL);
}

/* Its size is known only once it is made. */
json_t *snapshots_take(struct request *request, const char *name)
{
    if (check_room(request) < 0)
        return NULL;
    AUTO_JSON json_t *report = request_parse(request, cordon_sandbox_snapshot(request->sandbox, name, &request->error));
    if (!report || storage_quota_check(request, NULL) == 0)
        return take_pointer(&report);
    cordon_snapshot_remove(json_member_text(report, "id"), NULL);
    return NULL;
}

/* Those go with their template. */
static json_t *without_templates(json_t *reports)
{
    for (size_t i = json_array_size(reports); i-- > 0;)
        if (retention_owns_snapshot(json_array_get(reports, i)))
            json_array_remove(reports, i);
    return reports;
}

static json_t *query(struct request *request, bool own_only, const char *filter, const char *value)
{
    AUTO(strings_free) struct strings filters = { 0 };
    if (own_only)
        strings_add_format(&filters, "owner=%s", request->tenant.owner);
    if (value)
        strings_add_format(&filters, "%s=%s", filter, value);
    if (!filters.failed)
        return without_templates(
            request_parse(request, cordon_snapshots((const char *const *)filters.items, &request->error)));
    error_set(&request->error, CORDON_ERROR_SYSTEM, "out of memory");
    return NULL;
}

json_t *snapshots_list(struct request *request, const char *sandbox_id)
{
    return query(request, !request->tenant.is_operator, "sandbox", sandbox_id);
}

json_t *snapshots_find(struct request *request, const char *id_or_name)
{
    AUTO_JSON json_t *named = query(request, true, "name", id_or_name);
    if (!named || json_array_size(named))
        return json_incref(json_array_get(named, 0));
    AUTO_JSON json_t *all = snapshots_list(request, NULL);
    json_t *found = json_find_by_member(all, "id", id_or_name);
    if (all && !found)
        error_set(&request->error, CORDON_ERROR_NOT_FOUND, "there is no snapshot '%.80s'", id_or_name);
    return json_incref(found);
}

cordon_policy *snapshots_policy(struct request *request, const char *id)
{
    return tenant_policy_from(&request->tenant, id, &request->error);
}
