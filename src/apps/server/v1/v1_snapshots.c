/* /v1/snapshots. */
#include "apps/server/core/handlers.h"
#include "apps/server/core/reply.h"
#include "apps/server/formats/fields.h"
#include "apps/server/sandboxes/redact.h"
#include "apps/server/storage/snapshots.h"
#include "apps/server/templates/retention.h"

int v1_take_snapshot(struct request *request)
{
    static const struct field fields[] = { { "name", .type = FIELD_TEXT }, { 0 } };
    if (fields_check(request->body, fields, &request->error) < 0)
        return request_failed(request);
    if (retention_owns_snapshot(request->body))
        return fail(&request->error, CORDON_ERROR_INVALID, "names of that form are kept for templates: choose another");
    return reply_json(request, MHD_HTTP_CREATED,
                      redact_snapshot(snapshots_take(request, json_member_text(request->body, "name"))));
}

int v1_list_snapshots(struct request *request)
{
    json_t *reports = snapshots_list(request, request_query(request, "sandbox"));
    for (size_t i = 0; i < json_array_size(reports); i++)
        redact_snapshot(json_array_get(reports, i));
    return reply_json(request, MHD_HTTP_OK,
                      reports ? json_pack("{si so}", "schema_version", SCHEMA_VERSION, "snapshots", reports) : NULL);
}

int v1_get_snapshot(struct request *request)
{
    return reply_json(request, MHD_HTTP_OK, redact_snapshot(snapshots_find(request, request->parameters[0])));
}

int v1_remove_snapshot(struct request *request)
{
    AUTO_JSON json_t *report = snapshots_find(request, request->parameters[0]);
    return reply_done(request, report ? cordon_snapshot_remove(json_member_text(report, "id"), &request->error)
                                      : request_failed(request));
}
