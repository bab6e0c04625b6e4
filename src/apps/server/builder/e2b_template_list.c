/* Templates and their builds as E2B describes, lists and deletes them. */
#include "apps/server/builder/template_base.h"
#include "apps/server/builder/template_uploads.h"
#include "apps/server/core/handlers.h"
#include "apps/server/core/reply.h"
#include "apps/server/formats/fields.h"
#include "apps/server/sandboxes/e2b.h"
#include "apps/server/templates/retention.h"

#include <string.h>

enum { PAGE_MAX = 100 };

static json_t *describe_build(const json_t *build)
{
    json_t *updated_at = json_object_get(build, "updated_at");
    bool has_ended = template_build_is(build, "ready") || template_build_is(build, "error");
    return json_pack("{sO sO sO sO sO* si si si ss}", "buildID", json_object_get(build, "id"), "status",
                     json_object_get(build, "status"), "createdAt", json_object_get(build, "created_at"), "updatedAt",
                     updated_at, "finishedAt", has_ended ? updated_at : NULL, "cpuCount", fields_count(build, "cpus"),
                     "memoryMB", fields_count(build, "memory_mb"), "diskSizeMB", fields_count(build, "disk_mb"),
                     "envdVersion", ENVD_VERSION);
}

/* By its default build, or else its newest. Clients demand a count of the sandboxes made, which is not kept. */
static json_t *describe(const json_t *document)
{
    const json_t *builds = json_object_get(document, "builds");
    const json_t *usual = template_tagged_build(document, "");
    const json_t *build = usual ? usual : json_array_get(builds, json_array_size(builds) - 1);
    json_t *name = json_object_get(document, "name");
    AUTO_JSON json_t *description = describe_build(build);
    json_t *own =
        json_pack("{sO s[O] s[O] sb sb sO sO sn sn si sO sO so*}", "templateID", name, "names", name, "aliases", name,
                  "public", false, "isDefault", false, "createdAt", json_object_get(document, "created_at"),
                  "updatedAt", json_object_get(document, "updated_at"), "createdBy", "lastSpawnedAt", "spawnCount", 0,
                  "buildCount", json_object_get(document, "build_count"), "buildStatus",
                  json_object_get(build, "status"), "defaultBuild", usual ? describe_build(usual) : NULL);
    return json_object_update_new(description, own) < 0 ? NULL : take_pointer(&description);
}

static bool comes_after(const char *key, const char *other, bool ascends)
{
    return ascends ? strcmp(key, other) > 0 : strcmp(key, other) < 0;
}

/* Takes `items`. A page's token is the member `key` of the last item before it, by which they are in order. */
static int reply_page(struct request *request, json_t *items, const char *key, bool ascends)
{
    AUTO_JSON json_t *page = items;
    const char *after = request_query(request, "nextToken");
    uint64_t limit = PAGE_MAX;
    if (request_query_count(request, "limit", 1, PAGE_MAX, &limit) < 0)
        return request_failed(request);
    while (after && json_array_size(page) &&
           !comes_after(json_member_text(json_array_get(page, 0), key), after, ascends))
        json_array_remove(page, 0);
    bool has_more = json_array_size(page) > limit;
    while (json_array_size(page) > limit)
        json_array_remove(page, limit);
    int status = reply_json(request, MHD_HTTP_OK, json_incref(page));
    if (status == 0 && has_more)
        mhd.add_response_header(request->response, "X-Next-Token",
                                json_member_text(json_array_get(page, limit - 1), key));
    return status;
}

int e2b_list_templates(struct request *request)
{
    AUTO_JSON json_t *documents = template_list(&request->tenant, &request->error);
    AUTO_JSON json_t *listed = json_array();
    if (!documents)
        return request_failed(request);
    for (size_t i = 0; i < json_array_size(documents); i++)
        if (json_array_append_new(listed, describe(json_array_get(documents, i))) < 0)
            return fail_memory(&request->error);
    return reply_page(request, take_pointer(&listed), "templateID", true);
}

int e2b_get_template(struct request *request)
{
    AUTO_TEMPLATE struct template template = { 0 };
    int status = template_open(&template, &request->tenant, request->parameters[0], &request->error);
    return status < 0 ? status : reply_json(request, MHD_HTTP_OK, describe(template.document));
}

/* `list` has commas between its words. */
static bool is_among(const char *word, const char *list)
{
    for (size_t length; list && word; list = list[length] ? list + length + 1 : NULL)
        if ((length = strcspn(list, ",")) == strlen(word) && strncasecmp(list, word, length) == 0)
            return true;
    return false;
}

static int list_if_wanted(const struct request *request, const json_t *document, const json_t *build, json_t *listed)
{
    const char *statuses = request_query(request, "statuses");
    const char *wanted_tags = request_query(request, "tags");
    AUTO_JSON json_t *tags = json_array();
    AUTO_JSON json_t *description = describe_build(build);
    bool has_wanted_tag = !wanted_tags;
    const char *tag;
    json_t *assignment;
    json_object_foreach (json_object_get(document, "tags"), tag, assignment)
        if (json_equal(json_object_get(assignment, "build"), json_object_get(build, "id"))) {
            has_wanted_tag |= is_among(tag, wanted_tags);
            json_array_append_new(tags, json_string(tag));
        }
    if (!has_wanted_tag || (statuses && !is_among(json_member_text(build, "status"), statuses)))
        return 0;
    return json_object_set(description, "tags", tags) < 0 ? -1 : json_array_append(listed, description);
}

int e2b_list_builds(struct request *request)
{
    AUTO_TEMPLATE struct template template = { 0 };
    AUTO_JSON json_t *listed = json_array();
    if (template_open(&template, &request->tenant, request->parameters[0], &request->error) < 0)
        return request_failed(request);
    const json_t *builds = json_object_get(template.document, "builds");
    for (size_t i = json_array_size(builds); i-- > 0;)
        if (list_if_wanted(request, template.document, json_array_get(builds, i), listed) < 0)
            return fail_memory(&request->error);
    return reply_page(request, take_pointer(&listed), "createdAt", false);
}

/* Programs build unless this finds it, so a template whose builds have all failed is not found. */
int e2b_find_alias(struct request *request)
{
    AUTO_TEMPLATE struct template template = { 0 };
    struct template_reference reference;
    if (template_parse_reference(request->parameters[0], &reference, &request->error) < 0)
        return request_failed(request);
    if (reference.tag[0] || !template_base_is_profile(&request->tenant, reference.name)) {
        if (template_open(&template, &request->tenant, reference.name, &request->error) < 0)
            return request_failed(request);
        if (reference.tag[0] ? !template_tagged_build(template.document, reference.tag)
                             : !json_object_size(json_object_get(template.document, "tags")))
            return fail(&request->error, CORDON_ERROR_NOT_FOUND, "there is no finished build of '%s'",
                        request->parameters[0]);
    }
    return reply_json(request, MHD_HTTP_OK, json_pack("{ss sb}", "templateID", reference.name, "public", false));
}

/* E2B deletes snapshots by the same route. */
int e2b_delete_template(struct request *request)
{
    AUTO_TEMPLATE struct template template = { 0 };
    int status = template_open(&template, &request->tenant, request->parameters[0], &request->error);
    template_uploads_remove_old(&request->tenant);
    if (status != -CORDON_ERROR_NOT_FOUND)
        return reply_done(request, status < 0 ? status : retention_remove(&template, &request->error));
    template_close(&template);
    request_forget_failure(request);
    return e2b_delete_snapshot(request);
}
