#include "apps/server/storage/header_rules.h"

#include "api/tenant_grants.h"
#include "apps/server/formats/fields.h"
#include "apps/server/storage/secrets.h"

#include <string.h>

#define REFERENCE "${e2b."
#define SECRET_REFERENCE REFERENCE "secrets."

/* So that a body full of references is refused before each is looked up. The plan's own limits are lower. */
enum { MAX_PARTS = 256 };

struct rule {
    struct request *request;
    cordon_policy *policy;
    const char *host;
    size_t parts;
};

static int count_part(struct rule *rule)
{
    if (++rule->parts > MAX_PARTS)
        return fail(&rule->request->error, CORDON_ERROR_INVALID, "the rules have too many headers and secrets");
    return 0;
}

/* Appends the value of the reference at `*text`, and moves that past it. */
static int resolve_reference(struct rule *rule, const char **text, struct buffer *out)
{
    cordon_error *error = &rule->request->error;
    const char *start = text_after(*text, SECRET_REFERENCE);
    const char *end = start ? strchr(start, '}') : NULL;
    if (!end)
        return fail(error, CORDON_ERROR_INVALID, "a header can refer only to a secret, as " SECRET_REFERENCE "NAME}");
    AUTO_FREE char *name = text_format("%.*s", (int)(end - start), start);
    AUTO_FREE char *label = text_format("secrets.%.*s", (int)(end - start), start); /* unlike any variable's name */
    if (!name || !label)
        return fail_memory(error);
    AUTO_FREE char *value = count_part(rule) < 0 ? NULL : secrets_value(rule->request, name);
    if (!value)
        return request_failed(rule->request);
    buffer_add_text(out, value);
    *text = end + 1;
    return tenant_add_secret(rule->policy, rule->host, label, value, error);
}

static int set_header(struct rule *rule, const char *name, const char *text)
{
    AUTO(buffer_free) struct buffer value = { 0 };
    int status = count_part(rule);
    for (const char *at; status == 0 && (at = strstr(text, REFERENCE)); text = at) {
        buffer_add(&value, text, (size_t)(at - text));
        status = resolve_reference(rule, &at, &value);
    }
    buffer_add_text(&value, text);
    if (status < 0 || value.failed)
        return status < 0 ? status : fail_memory(&rule->request->error);
    return tenant_set_header(rule->policy, rule->host, name, value.size ? value.data : "", &rule->request->error);
}

static int apply_rule(struct rule *rule, json_t *stated)
{
    static const struct field rule_fields[] = { { "transform", .type = FIELD_OBJECT }, { 0 } };
    static const struct field transform_fields[] = { { "headers", .type = FIELD_TEXT_MAP }, { 0 } };
    cordon_error *error = &rule->request->error;
    int status = json_is_object(stated) ? fields_check(stated, rule_fields, error)
                                        : fail(error, CORDON_ERROR_INVALID, "a rule must be an object");
    json_t *transform = json_object_get(stated, "transform");
    if (status < 0 || (status = fields_check(transform, transform_fields, error)) < 0)
        return status;
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(transform, "headers"), name, value)
        if ((status = set_header(rule, name, json_string_value(value))) < 0)
            break;
    return status;
}

int header_rules_apply(struct request *request, cordon_policy *policy, const json_t *rules)
{
    struct rule rule = { request, policy, .parts = 0 };
    json_t *list;
    json_object_foreach ((json_t *)rules, rule.host, list) {
        if (!json_is_array(list))
            return fail(&request->error, CORDON_ERROR_INVALID, "the rules for '%.200s' must be an array", rule.host);
        for (size_t i = 0; i < json_array_size(list); i++)
            if (apply_rule(&rule, json_array_get(list, i)) < 0)
                return request_failed(request);
    }
    return 0;
}
