/* A tag names one finished build of a template. */
#include "apps/server/core/handlers.h"
#include "apps/server/core/reply.h"
#include "apps/server/formats/fields.h"
#include "apps/server/templates/retention.h"

/* The body's member `name` is NAME[:TAG]. Its "tags" are left in lower case. */
static int open_with_tags(struct request *request, const char *name, struct template_reference *reference,
                          struct template *template)
{
    const struct field fields[] = { { name, FIELD_TEXT, true }, { "tags", FIELD_TEXTS, true }, { 0 } };
    char tag[TEMPLATE_NAME_SIZE];
    cordon_error *error = &request->error;
    if (fields_check(request->body, fields, error) < 0 ||
        template_parse_reference(json_member_text(request->body, name), reference, error) < 0)
        return request_failed(request);
    json_t *tags = json_object_get(request->body, "tags");
    if (json_array_size(tags) == 0)
        return fail(error, CORDON_ERROR_INVALID, "'tags' is empty");
    for (size_t i = 0; i < json_array_size(tags); i++) {
        if (template_parse_tag(json_string_value(json_array_get(tags, i)), tag, error) < 0)
            return request_failed(request);
        if (json_array_set_new(tags, i, json_string(tag)) < 0)
            return fail_memory(error);
    }
    return template_open(template, &request->tenant, reference->name, error);
}

int e2b_assign_tags(struct request *request)
{
    AUTO_TEMPLATE struct template template = { 0 };
    struct template_reference target = { 0 };
    if (open_with_tags(request, "target", &target, &template) < 0)
        return request_failed(request);
    json_t *tags = json_object_get(request->body, "tags");
    AUTO_JSON json_t *id = json_incref(json_object_get(template_tagged_build(template.document, target.tag), "id"));
    if (!id)
        return fail(&request->error, CORDON_ERROR_NOT_FOUND, "template '%s' has no finished build with the tag '%s'",
                    target.name, target.tag[0] ? target.tag : TEMPLATE_DEFAULT_TAG);
    if (template_assign_tags(template.document, tags, json_string_value(id), &request->error) < 0 ||
        retention_save(&template, &request->error) < 0)
        return request_failed(request);
    return reply_json(request, MHD_HTTP_CREATED, json_pack("{sO sO}", "tags", tags, "buildID", id));
}

int e2b_remove_tags(struct request *request)
{
    AUTO_TEMPLATE struct template template = { 0 };
    struct template_reference reference = { 0 };
    size_t index;
    json_t *tag;
    if (open_with_tags(request, "name", &reference, &template) < 0)
        return request_failed(request);
    if (reference.tag[0])
        return fail(&request->error, CORDON_ERROR_INVALID, "'name' takes no tag: put that in 'tags'");
    json_array_foreach (json_object_get(request->body, "tags"), index, tag)
        json_object_del(json_object_get(template.document, "tags"), json_string_value(tag));
    return reply_done(request, retention_save(&template, &request->error));
}

int e2b_list_tags(struct request *request)
{
    AUTO_TEMPLATE struct template template = { 0 };
    AUTO_JSON json_t *listed = json_array();
    const char *tag;
    json_t *assignment;
    if (template_open(&template, &request->tenant, request->parameters[0], &request->error) < 0)
        return request_failed(request);
    json_object_foreach (json_object_get(template.document, "tags"), tag, assignment)
        if (json_array_append_new(listed,
                                  json_pack("{ss sO sO}", "tag", tag, "buildID", json_object_get(assignment, "build"),
                                            "createdAt", json_object_get(assignment, "created_at"))) < 0)
            return fail_memory(&request->error);
    return reply_json(request, MHD_HTTP_OK, take_pointer(&listed));
}
