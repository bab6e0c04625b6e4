/* A build is requested, then started with its recipe, then polled. */
#include "apps/server/builder/template_base.h"
#include "apps/server/builder/template_builder.h"
#include "apps/server/builder/template_steps.h"
#include "apps/server/builder/template_uploads.h"
#include "apps/server/core/handlers.h"
#include "apps/server/core/reply.h"
#include "apps/server/formats/fields.h"
#include "apps/server/storage/e2b_snapshots.h"
#include "apps/server/storage/storage_quota.h"
#include "apps/server/templates/retention.h"
#include "os/clock.h"

#include <string.h>

enum { MAX_TEMPLATES = 1000, MAX_TAGS_AT_ONCE = 64, LOG_PAGE_MAX = 100, UUID_SIZE = 37 };

/* Clients parse a build's id as a UUID. */
static int make_build_id(char id[UUID_SIZE], cordon_error *error)
{
    int status = text_random(id, UUID_SIZE, error);
    id[8] = id[13] = id[18] = id[23] = '-';
    id[14] = '4';
    id[19] = '8';
    return status;
}

static int read_name(struct request *request, struct template_reference *reference)
{
    const char *name = json_member_text(request->body, json_object_get(request->body, "name") ? "name" : "alias");
    int status = template_parse_reference(name ? name : "", reference, &request->error);
    if (status == 0 && (text_equal(reference->name, "tags") || text_equal(reference->name, "aliases")))
        return fail(&request->error, CORDON_ERROR_INVALID, "'%s' is taken by E2B's own routes", reference->name);
    if (status == 0 && template_base_is_profile(&request->tenant, reference->name))
        return fail(&request->error, CORDON_ERROR_CONFLICT, "'%s' is a profile of the server's: choose another name",
                    reference->name);
    return status < 0 ? status : e2b_snapshots_check_name_is_free(request, reference->name);
}

static int read_tags(struct request *request, const struct template_reference *reference, json_t *tags)
{
    char tag[TEMPLATE_NAME_SIZE];
    const json_t *stated = json_object_get(request->body, "tags");
    if (json_array_size(stated) > MAX_TAGS_AT_ONCE)
        return fail(&request->error, CORDON_ERROR_LIMIT, "a build takes at most %d tags", MAX_TAGS_AT_ONCE);
    if ((reference->tag[0] || !json_array_size(stated)) &&
        json_array_append_new(tags, json_string(reference->tag[0] ? reference->tag : TEMPLATE_DEFAULT_TAG)) < 0)
        return fail_memory(&request->error);
    for (size_t i = 0; i < json_array_size(stated); i++) {
        if (template_parse_tag(json_string_value(json_array_get(stated, i)), tag, &request->error) < 0)
            return request_failed(request);
        if (!text_equal(tag, reference->tag) && json_array_append_new(tags, json_string(tag)) < 0)
            return fail_memory(&request->error);
    }
    return 0;
}

static int open_or_make(struct request *request, const char *name, struct template *template)
{
    int status = template_open(template, &request->tenant, name, &request->error);
    if (status != -CORDON_ERROR_NOT_FOUND)
        return status;
    AUTO_JSON json_t *others = tenant_store_list(template->folder, &request->error);
    if (!others)
        return request_failed(request);
    if (json_array_size(others) >= MAX_TEMPLATES)
        return refuse(request, MHD_HTTP_TOO_MANY_REQUESTS, "a token has at most %d templates: delete one",
                      MAX_TEMPLATES);
    template->document = json_pack("{ss so si s[] s{} s{}}", "name", name, "created_at",
                                   json_timestamp(clock_wall_ms()), "build_count", 0, "builds", "tags", "layers");
    return template->document ? request_forget_failure(request) : fail_memory(&request->error);
}

/* A limit is all that a sandbox may use, so where both are stated it is the greater. */
static json_t *limit(const json_t *body, const char *usual, const char *most)
{
    unsigned value = fields_count(body, fields_count(body, most) ? most : usual);
    return value ? json_integer(value) : NULL;
}

static int add_build(struct request *request, json_t *document, const char *id, json_t *tags)
{
    const json_t *body = request->body;
    int64_t now_ms = clock_wall_ms();
    json_t *build = json_pack(
        "{ss ss sO so so so* so* sO*}", "id", id, "status", "waiting", "tags", tags, "created_at",
        json_timestamp(now_ms), "updated_at", json_timestamp(now_ms), "cpus", limit(body, "cpuCount", "maxCpuCount"),
        "memory_mb", limit(body, "memoryMB", "maxMemoryMB"), "disk_mb", json_object_get(body, "minFreeDiskMb"));
    if (json_array_append_new(json_object_get(document, "builds"), build) < 0 ||
        json_object_set_new(document, "build_count", json_integer(fields_count(document, "build_count") + 1)) < 0)
        return fail_memory(&request->error);
    return 0;
}

int e2b_request_build(struct request *request)
{
    static const struct field fields[] = {
        { "name", .type = FIELD_TEXT },
        { "alias", .type = FIELD_TEXT },
        { "tags", .type = FIELD_TEXTS },
        { "cpuCount", .type = FIELD_COUNT },
        { "maxCpuCount", .type = FIELD_COUNT },
        { "memoryMB", .type = FIELD_COUNT },
        { "maxMemoryMB", .type = FIELD_COUNT },
        { "minFreeDiskMb", .type = FIELD_COUNT },
        { 0 },
    };
    AUTO_TEMPLATE struct template template = { 0 };
    AUTO_JSON json_t *tags = json_array();
    struct template_reference reference;
    char id[UUID_SIZE];
    uint64_t room_bytes = 0;
    template_uploads_remove_old(&request->tenant);
    if (storage_quota_check(request, &room_bytes) < 0 || fields_check(request->body, fields, &request->error) < 0 ||
        read_name(request, &reference) < 0 || read_tags(request, &reference, tags) < 0 ||
        make_build_id(id, &request->error) < 0 || open_or_make(request, reference.name, &template) < 0)
        return request_failed(request);
    if (room_bytes < request->tenant.storage_bytes / 2)
        retention_drop_untagged(&template);
    if (add_build(request, template.document, id, tags) < 0 || retention_save(&template, &request->error) < 0)
        return request_failed(request);
    return reply_json(request, MHD_HTTP_ACCEPTED,
                      json_pack("{ss ss sb s[s] s[s] sO}", "templateID", reference.name, "buildID", id, "public", false,
                                "names", reference.name, "aliases", reference.name, "tags", tags));
}

static json_t *open_build(struct request *request, struct template *template)
{
    if (template_open(template, &request->tenant, request->parameters[0], &request->error) < 0)
        return NULL;
    json_t *build = template_build(template->document, request->parameters[1]);
    if (!build)
        error_set(&request->error, CORDON_ERROR_NOT_FOUND, "template '%s' has no build '%s'", template->name,
                  request->parameters[1]);
    return build;
}

static int check_recipe(json_t *recipe, cordon_error *error)
{
    static const struct field fields[] = {
        { "fromImage", .type = FIELD_TEXT },
        { "fromTemplate", .type = FIELD_TEXT },
        { "fromImageRegistry", .type = FIELD_OBJECT },
        { "force", .type = FIELD_SWITCH },
        { "steps", .type = FIELD_OBJECTS },
        { "startCmd", .type = FIELD_TEXT },
        { "readyCmd", .type = FIELD_TEXT },
        { 0 },
    };
    int status = fields_check(recipe, fields, error);
    if (status < 0)
        return status;
    json_t *steps = json_object_get(recipe, "steps");
    if (json_object_get(recipe, "fromImageRegistry"))
        return fail(error, CORDON_ERROR_INVALID,
                    "a registry's credentials are not taken: the server pulls no image "
                    "for a build, but uses the profile that offers it");
    if (json_object_get(recipe, "fromImage") && json_object_get(recipe, "fromTemplate"))
        return fail(error, CORDON_ERROR_INVALID, "a build takes either 'fromImage' or 'fromTemplate'");
    if (json_array_size(steps) > STEPS_MAX_COUNT)
        return fail(error, CORDON_ERROR_LIMIT, "a build has at most %d steps", STEPS_MAX_COUNT);
    for (size_t i = 0; status == 0 && i < json_array_size(steps); i++)
        if ((status = template_steps_check(json_array_get(steps, i), error)) < 0)
            error_prefix(error, "step %zu", i + 1);
    return status;
}

int e2b_start_build(struct request *request)
{
    AUTO_TEMPLATE struct template template = { 0 };
    json_t *build = open_build(request, &template);
    if (!build)
        return request_failed(request);
    if (!template_build_is(build, "waiting"))
        return fail(&request->error, CORDON_ERROR_CONFLICT, "the build has been started already");
    if (check_recipe(request->body, &request->error) < 0) {
        cordon_error ignored;
        if (template_fail_build(build, request->error.message, NULL, &ignored) == 0)
            retention_save(&template, &ignored);
        return request_failed(request);
    }
    int status = template_builder_start(request, &template, build);
    return status < 0 ? status : reply_json(request, MHD_HTTP_ACCEPTED, json_object());
}

static json_t *read_log(struct request *request, const struct template *template, const json_t *build)
{
    uint64_t offset = 0;
    uint64_t count = LOG_PAGE_MAX;
    if (request_query_count(request, "logsOffset", 0, INT32_MAX, &offset) < 0 ||
        request_query_count(request, "limit", 0, LOG_PAGE_MAX, &count) < 0)
        return NULL;
    return build_log_read(template->folder, json_member_text(build, "id"), request_query(request, "level"), offset,
                          count, &request->error);
}

int e2b_build_status(struct request *request)
{
    AUTO_TEMPLATE struct template template = { 0 };
    const json_t *build = open_build(request, &template);
    AUTO_JSON json_t *entries = build ? read_log(request, &template, build) : NULL;
    AUTO_JSON json_t *lines = json_array();
    if (!entries)
        return request_failed(request);
    for (size_t i = 0; i < json_array_size(entries); i++)
        json_array_append(lines, json_object_get(json_array_get(entries, i), "message"));
    return reply_json(request, MHD_HTTP_OK,
                      json_pack("{ss sO sO sO sO sO*}", "templateID", template.name, "buildID",
                                json_object_get(build, "id"), "status", json_object_get(build, "status"), "logEntries",
                                entries, "logs", lines, "reason", json_object_get(build, "reason")));
}
