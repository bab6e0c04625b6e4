#include "apps/server/templates/template.h"

#include "apps/server/templates/build_log.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/clock.h"

#include <ctype.h>
#include <string.h>

#define KIND "templates"

enum { WAITING_MAX_MS = 24 * 3600 * 1000, MAX_TAGS = 256 };

static int parse_word(const char *text, size_t length, const char *what, char *out, cordon_error *error)
{
    bool is_valid = length > 0 && length < TEMPLATE_NAME_SIZE && isalnum((unsigned char)text[0]);
    for (size_t i = 0; is_valid && i < length; i++) {
        is_valid = isalnum((unsigned char)text[i]) || strchr("._-", text[i]);
        out[i] = (char)tolower((unsigned char)text[i]);
    }
    out[is_valid ? length : 0] = '\0';
    if (is_valid)
        return 0;
    return fail(error, CORDON_ERROR_INVALID,
                "'%.*s' is not a template's %s: use up to %d letters, digits, '.', '_' and '-', starting with a letter "
                "or digit",
                (int)(length < 80 ? length : 80), text, what, TENANT_NAME_MAX);
}

int template_parse_tag(const char *text, char tag[TEMPLATE_NAME_SIZE], cordon_error *error)
{
    return parse_word(text, strlen(text), "tag", tag, error);
}

int template_parse_reference(const char *text, struct template_reference *reference, cordon_error *error)
{
    size_t length = strcspn(text, ":");
    int status = parse_word(text, length, "name", reference->name, error);
    reference->tag[0] = '\0';
    return status == 0 && text[length] ? template_parse_tag(text + length + 1, reference->tag, error) : status;
}

bool template_build_is(const json_t *build, const char *status)
{
    return text_equal(json_member_text(build, "status"), status);
}

int template_set_status(json_t *build, const char *status, cordon_error *error)
{
    json_t *change = json_pack("{ss so}", "status", status, "updated_at", json_timestamp(clock_wall_ms()));
    return json_object_update_new(build, change) < 0 ? fail_memory(error) : 0;
}

int template_fail_build(json_t *build, const char *message, const char *step, cordon_error *error)
{
    if (json_object_set_new(build, "reason", json_pack("{so ss*}", "message", json_text(message), "step", step)) < 0)
        return fail_memory(error);
    return template_set_status(build, "error", error);
}

/* A builder holds its log until it has stored the outcome, for which it needs the lock that the caller has. */
static int fail_abandoned_builds(int folder, json_t *document, cordon_error *error)
{
    char oldest[TIMESTAMP_SIZE];
    size_t index;
    json_t *build;
    int status = 0;
    timestamp_format(clock_wall_ms() - WAITING_MAX_MS, oldest);
    json_array_foreach (json_object_get(document, "builds"), index, build) {
        const char *created_at = json_member_text(build, "created_at");
        if (status == 0 && template_build_is(build, "building") &&
            !build_log_is_held(folder, json_member_text(build, "id")))
            status = template_fail_build(build, "the server was stopped during the build: build again", NULL, error);
        if (status == 0 && template_build_is(build, "waiting") && (!created_at || strcmp(created_at, oldest) < 0))
            status = template_fail_build(build, "the build was not started within a day", NULL, error);
    }
    return status;
}

int template_open(struct template *template, const struct tenant *tenant, const char *name, cordon_error *error)
{
    int folder = tenant_store_lock(tenant, KIND, error);
    if (folder < 0)
        return folder;
    *template = (struct template){ .tenant = tenant, .folder = folder };
    if (parse_word(name, strlen(name), "name", template->name, NULL) == 0) {
        if ((template->document = tenant_store_load(folder, template->name, error)))
            return fail_abandoned_builds(folder, template->document, error);
        if (error->code != CORDON_ERROR_NOT_FOUND)
            return -error->code;
    }
    return fail(error, CORDON_ERROR_NOT_FOUND, "there is no template '%.200s'", name);
}

void template_close(struct template *template)
{
    if (template->tenant)
        close(template->folder);
    json_decref(template->document);
    *template = (struct template){ 0 };
}

int template_save(struct template *template, cordon_error *error)
{
    if (json_object_set_new(template->document, "updated_at", json_timestamp(clock_wall_ms())) < 0)
        return fail_memory(error);
    return tenant_store_save(template->folder, template->name, template->document, error);
}

json_t *template_list(const struct tenant *tenant, cordon_error *error)
{
    AUTO_CLOSE int folder = tenant_store_lock(tenant, KIND, error);
    AUTO_JSON json_t *documents = folder < 0 ? NULL : tenant_store_list(folder, error);
    for (size_t i = 0; i < json_array_size(documents); i++)
        if (fail_abandoned_builds(folder, json_array_get(documents, i), error) < 0)
            return NULL;
    return take_pointer(&documents);
}

json_t *template_build(const json_t *document, const char *id)
{
    size_t index;
    json_t *build;
    json_array_foreach (json_object_get(document, "builds"), index, build)
        if (text_equal(json_member_text(build, "id"), id))
            return build;
    return NULL;
}

json_t *template_tagged_build(const json_t *document, const char *tag)
{
    const json_t *tagged = json_object_get(json_object_get(document, "tags"), tag[0] ? tag : TEMPLATE_DEFAULT_TAG);
    json_t *build = template_build(document, tagged ? json_member_text(tagged, "build") : tag);
    return template_build_is(build, "ready") ? build : NULL;
}

json_t *template_resolve(const struct tenant *tenant, const char *text, bool *is_known, cordon_error *error)
{
    struct template_reference reference;
    *is_known = false;
    if (template_parse_reference(text, &reference, NULL) < 0) {
        error_set(error, CORDON_ERROR_NOT_FOUND, "there is no template '%.200s'", text);
        return NULL;
    }
    AUTO_CLOSE int folder = tenant_store_open(tenant, KIND, error);
    AUTO_JSON json_t *document = folder < 0 ? NULL : tenant_store_load(folder, reference.name, error);
    if (!document)
        return NULL;
    *is_known = true;
    json_t *build = template_tagged_build(document, reference.tag);
    if (!build)
        error_set(error, CORDON_ERROR_NOT_FOUND, "template '%s' has no finished build with the tag '%s'",
                  reference.name, reference.tag[0] ? reference.tag : TEMPLATE_DEFAULT_TAG);
    else if (json_object_set_new(build, "name", json_string(reference.name)) < 0)
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    else
        return json_incref(build);
    return NULL;
}

int template_assign_tags(json_t *document, const json_t *tags, const char *build_id, cordon_error *error)
{
    json_t *assigned = json_object_get(document, "tags");
    size_t index;
    json_t *tag;
    json_array_foreach (tags, index, tag) {
        json_t *assignment = json_pack("{ss so}", "build", build_id, "created_at", json_timestamp(clock_wall_ms()));
        if (json_object_set_new(assigned, json_string_value(tag), assignment) < 0)
            return fail_memory(error);
    }
    if (json_object_size(assigned) > MAX_TAGS)
        return fail(error, CORDON_ERROR_LIMIT, "a template has at most %d tags: remove some", MAX_TAGS);
    return 0;
}
