/* /v1/sandboxes, and their staged changes. */
#include "apps/server/routes.h"
#include "policy/policy.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>

enum { PAGE_DEFAULT = 100, PAGE_MAX = 1000 };

static int reply_record(struct request *request, unsigned status)
{
    json_t *record = request_parse(request, cordon_sandbox_inspect(request->sandbox, &request->error));
    return reply_json(request, status, conceal_record(record));
}

static int apply_options(cordon_policy *policy, const json_t *options, cordon_error *error)
{
    size_t rule_count = policy->deny.count + policy->protect.count;
    int status = policy_tighten_json(policy, options, error);
    if (status == 0 && policy->empty_workspace && policy->deny.count + policy->protect.count > rule_count)
        return fail(error, CORDON_ERROR_REFUSED,
                    "deny and protect cannot be enforced in a workspace that starts empty");
    return status;
}

int v1_create(struct request *request)
{
    static const struct field fields[] = {
        { "profile", .type = FIELD_TEXT },
        { "options", .type = FIELD_OBJECT },
        { "metadata", .type = FIELD_TEXT_MAP },
        { 0 },
    };
    int status = fields_check(request->body, fields, &request->error);
    if (status < 0)
        return status;
    const char *profile = json_member_text(request->body, "profile");
    const json_t *options = json_object_get(request->body, "options");
    AUTO_POLICY cordon_policy *policy = provision_policy(request, profile ? profile : "base");
    if (!policy || (options && apply_options(policy, options, &request->error) < 0) ||
        provision_sandbox(request, policy, json_object_get(request->body, "metadata")) < 0)
        return request_failed(request);
    return reply_record(request, MHD_HTTP_CREATED);
}

int v1_list(struct request *request)
{
    static const char *const passed_on[] = { "after", "all", "state", "metadata" };
    AUTO(strings_free) struct strings filters = { 0 };
    uint64_t limit = PAGE_DEFAULT;
    if (query_count(request, "limit", 1, PAGE_MAX, &limit) < 0)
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
        conceal_record(json_array_get(records, i));
    return reply_json(request, MHD_HTTP_OK,
                      json_pack("{si sO ss?}", "schema_version", SCHEMA_VERSION, "sandboxes", records, "next",
                                has_more ? json_member_text(json_array_get(records, limit - 1), "id") : NULL));
}

int v1_get(struct request *request)
{
    return reply_json(request, MHD_HTTP_OK, conceal_record(take_pointer(&request->record)));
}

int v1_extend(struct request *request)
{
    static const struct field fields[] = { { "ttl", FIELD_TEXT, true }, { 0 } };
    if (fields_check(request->body, fields, &request->error) < 0 ||
        cordon_sandbox_extend(request->sandbox, json_member_text(request->body, "ttl"), &request->error) < 0)
        return request_failed(request);
    return reply_record(request, MHD_HTTP_OK);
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

/* On the disk where that can be, since a patch is as large as the changes. */
static int open_scratch_file(cordon_error *error)
{
    AUTO_CLOSE int state = state_open(error);
    if (state < 0)
        return state;
    int fd = openat(state, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0 && errno == EOPNOTSUPP)
        fd = memfd_create("patch", MFD_CLOEXEC);
    return fd < 0 ? state_fail(error, "make room for the patch") : fd;
}

int v1_diff(struct request *request)
{
    AUTO_CLOSE int patch = open_scratch_file(&request->error);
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
    if (!token_is_operator(&request->token))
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
                                     field_is_on(request->body, "force") ? CORDON_COMMIT_FORCE : 0, &request->error));
}

int v1_discard(struct request *request)
{
    return reply_done(request, cordon_stage_discard(cordon_sandbox_id(request->sandbox), &request->error));
}
