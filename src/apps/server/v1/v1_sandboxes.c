/* /v1/sandboxes, and their staged changes. */
#include "api/service.h"
#include "apps/common/handles.h"
#include "apps/server/core/handlers.h"
#include "apps/server/core/reply.h"
#include "apps/server/formats/fields.h"
#include "apps/server/sandboxes/access.h"
#include "apps/server/sandboxes/provision.h"
#include "apps/server/sandboxes/redact.h"
#include "apps/server/storage/snapshots.h"

#include <inttypes.h>

enum { PAGE_DEFAULT = 100, PAGE_MAX = 1000 };

static int reply_record(struct request *request, unsigned status)
{
    json_t *record = request_parse(request, cordon_sandbox_inspect(request->sandbox, &request->error));
    return reply_json(request, status, redact_record(record));
}

static cordon_policy *policy_for(struct request *request)
{
    const char *profile = json_member_text(request->body, "profile");
    const char *from = json_member_text(request->body, "from");
    if (!from)
        return tenant_policy(&request->tenant, profile ? profile : "base", &request->error);
    if (profile)
        error_set(&request->error, CORDON_ERROR_INVALID, "a snapshot has its own profile: give 'from' or 'profile'");
    AUTO_JSON json_t *snapshot = profile ? NULL : snapshots_find(request, from);
    return snapshot ? snapshots_policy(request, json_member_text(snapshot, "id")) : NULL;
}

int v1_create(struct request *request)
{
    static const struct field fields[] = {
        { "profile", .type = FIELD_TEXT },
        { "from", .type = FIELD_TEXT },
        { "options", .type = FIELD_OBJECT },
        { "metadata", .type = FIELD_TEXT_MAP },
        { 0 },
    };
    int status = fields_check(request->body, fields, &request->error);
    if (status < 0)
        return status;
    const json_t *options = json_object_get(request->body, "options");
    AUTO_POLICY cordon_policy *policy = policy_for(request);
    if (!policy || (options && tenant_tighten(policy, options, &request->error) < 0) ||
        provision_sandbox(request, policy, json_object_get(request->body, "metadata")) < 0)
        return request_failed(request);
    return reply_record(request, MHD_HTTP_CREATED);
}

int v1_list(struct request *request)
{
    static const char *const passed_on[] = { "after", "all", "state", "metadata" };
    AUTO(strings_free) struct strings filters = { 0 };
    uint64_t limit = PAGE_DEFAULT;
    if (request_query_count(request, "limit", 1, PAGE_MAX, &limit) < 0)
        return request_failed(request);
    for (size_t i = 0; i < COUNT_OF(passed_on); i++)
        if (request_query(request, passed_on[i]))
            strings_add_format(&filters, "%s=%s", passed_on[i], request_query(request, passed_on[i]));
    strings_add_format(&filters, "limit=%" PRIu64, limit + 1);
    AUTO_JSON json_t *records = access_query(request, cordon_list, &filters);
    if (!records)
        return request_failed(request);
    bool has_more = json_array_remove(records, limit) == 0;
    for (size_t i = 0; i < json_array_size(records); i++)
        redact_record(json_array_get(records, i));
    return reply_json(request, MHD_HTTP_OK,
                      json_pack("{si sO ss?}", "schema_version", SCHEMA_VERSION, "sandboxes", records, "next",
                                has_more ? json_member_text(json_array_get(records, limit - 1), "id") : NULL));
}

int v1_get(struct request *request)
{
    return reply_json(request, MHD_HTTP_OK, redact_record(take_pointer(&request->record)));
}

int v1_extend(struct request *request)
{
    static const struct field fields[] = { { "ttl", FIELD_TEXT, true }, { 0 } };
    if (fields_check(request->body, fields, &request->error) < 0 ||
        cordon_sandbox_extend(request->sandbox, json_member_text(request->body, "ttl"), &request->error) < 0)
        return request_failed(request);
    return reply_record(request, MHD_HTTP_OK);
}

static int change_state(struct request *request, int (*change)(cordon_sandbox *, cordon_error *))
{
    static const struct field no_fields[] = { { 0 } };
    if (fields_check(request->body, no_fields, &request->error) < 0 || change(request->sandbox, &request->error) < 0)
        return request_failed(request);
    return reply_record(request, MHD_HTTP_OK);
}

int v1_pause(struct request *request)
{
    return change_state(request, cordon_sandbox_pause);
}

int v1_resume(struct request *request)
{
    return change_state(request, cordon_sandbox_resume);
}

int v1_destroy(struct request *request)
{
    return reply_done(request, cordon_sandbox_destroy(request->sandbox, &request->error));
}

static int reply_changes(struct request *request, char *text)
{
    json_t *report = request_parse(request, text);
    json_object_del(report, "workspace");
    return reply_json(request, MHD_HTTP_OK, report);
}

int v1_changes(struct request *request)
{
    return reply_changes(request, cordon_stage_changes(cordon_sandbox_id(request->sandbox), &request->error));
}

int v1_diff(struct request *request)
{
    /* A patch is as large as the changes, so it is not built in memory. */
    AUTO_CLOSE int patch = service_scratch_file(&request->error);
    AUTO_FREE char *report =
        patch < 0 ? NULL : cordon_stage_diff(cordon_sandbox_id(request->sandbox), 0, patch, &request->error);
    if (!report)
        return request_failed(request);
    off_t size = lseek(patch, 0, SEEK_END);
    struct MHD_Response *response = size < 0 ? NULL : mhd.create_response_from_fd64((uint64_t)size, patch);
    if (response)
        take_fd(&patch);
    return reply_with(request, MHD_HTTP_OK, "text/x-diff", response);
}

int v1_commit(struct request *request)
{
    static const struct field fields[] = { { "paths", .type = FIELD_TEXTS }, { "force", .type = FIELD_SWITCH }, { 0 } };
    AUTO(strings_free) struct strings paths = { 0 };
    if (!request->tenant.is_operator)
        return fail(&request->error, CORDON_ERROR_REFUSED,
                    "a commit changes the host, so it takes an operator's token");
    if (fields_check(request->body, fields, &request->error) < 0)
        return request_failed(request);
    const json_t *chosen = json_object_get(request->body, "paths");
    for (size_t i = 0; i < json_array_size(chosen); i++)
        strings_adopt(&paths, json_text_decode(json_string_value(json_array_get(chosen, i))));
    if (paths.failed)
        return fail_memory(&request->error);
    if (chosen && paths.count == 0)
        return fail(&request->error, CORDON_ERROR_INVALID, "'paths' is empty: leave it out to commit everything");
    return reply_changes(
        request, cordon_stage_commit(cordon_sandbox_id(request->sandbox), (const char *const *)paths.items,
                                     fields_is_on(request->body, "force") ? CORDON_COMMIT_FORCE : 0, &request->error));
}

int v1_discard(struct request *request)
{
    return reply_done(request, cordon_stage_discard(cordon_sandbox_id(request->sandbox), &request->error));
}
