#include "fleet/query/query_reply.h"

#include "base/scope.h"
#include "base/text.h"
#include "providers/inventory.h"

enum { TEXT_MAX_BYTES = 8192 };
#define NUMBER_MAX 4.6e18 /* so that no difference of two overflows */

enum form { TEXT, COUNT, NUMBER, OBJECT, NULLABLE = 8, LIST = 16 };

struct shape {
    const char *name;
    unsigned form;
    const struct shape *members, *more; /* of an object; each ends with a NULL name */
};

#define MEMBER(member_name, member_form)                                                                               \
    {                                                                                                                  \
        .name = (member_name), .form = (member_form)                                                                   \
    }
#define NESTED(member_name, list, ...)                                                                                 \
    {                                                                                                                  \
        .name = (member_name), .form = OBJECT | (list), .members = __VA_ARGS__                                         \
    }

static const struct shape load[] = {
    MEMBER("last_1m", NUMBER | NULLABLE),
    MEMBER("last_5m", NUMBER | NULLABLE),
    MEMBER("last_15m", NUMBER | NULLABLE),
    { 0 },
};
static const struct shape space[] = {
    MEMBER("total_bytes", COUNT | NULLABLE),
    MEMBER("available_bytes", COUNT | NULLABLE),
    { 0 },
};
static const struct shape counts[] = {
    MEMBER("sandboxes", COUNT),
    MEMBER("containers", COUNT | NULLABLE),
    MEMBER("running_containers", COUNT | NULLABLE),
    MEMBER("orphans", COUNT),
    { 0 },
};
static const struct shape engine[] = {
    MEMBER("name", TEXT), MEMBER("address", TEXT), MEMBER("containers", COUNT), MEMBER("running", COUNT), { 0 },
};
static const struct shape resource[] = {
    MEMBER("kind", TEXT),
    MEMBER("name", TEXT),
    MEMBER("place", TEXT | NULLABLE),
    MEMBER("sandbox", TEXT | NULLABLE),
    MEMBER("created_at", TEXT | NULLABLE),
    MEMBER("age_s", COUNT | NULLABLE),
    MEMBER("standing", TEXT),
    MEMBER("reason", TEXT | NULLABLE),
    { 0 },
};
static const struct shape status[] = {
    MEMBER("hostname", TEXT),
    MEMBER("kernel", TEXT),
    MEMBER("architecture", TEXT),
    MEMBER("cordon_version", TEXT),
    MEMBER("cpus", COUNT | NULLABLE),
    NESTED("load", 0, load),
    NESTED("memory", 0, space),
    NESTED("disk", 0, space),
    NESTED("counts", 0, counts),
    NESTED("engines", LIST, engine),
    NESTED("inventory", LIST, resource),
    MEMBER("problems", TEXT | LIST),
    { 0 },
};
static const struct shape stale[] = { NESTED("items", LIST, resource), MEMBER("problems", TEXT | LIST), { 0 } };
static const struct shape removal[] = { MEMBER("outcome", TEXT), MEMBER("error", TEXT | NULLABLE), { 0 } };
static const struct shape reap[] = {
    NESTED("items", LIST, resource, .more = removal),
    MEMBER("problems", TEXT | LIST),
    { 0 },
};
static const struct shape fit[] = {
    MEMBER("sandboxes", COUNT),
    MEMBER("refusal", TEXT | NULLABLE),
    MEMBER("mode", TEXT | NULLABLE),
    MEMBER("tier", TEXT | NULLABLE),
    MEMBER("provider", TEXT | NULLABLE),
    MEMBER("missing", TEXT | LIST),
    { 0 },
};
static const struct shape check[] = { MEMBER("name", TEXT), MEMBER("status", TEXT), MEMBER("detail", TEXT), { 0 } };
static const struct shape canary[] = {
    MEMBER("sandbox", TEXT | NULLABLE),
    MEMBER("tier", TEXT | NULLABLE),
    MEMBER("provider", TEXT | NULLABLE),
    NESTED("checks", LIST, check),
    NESTED("before", 0, status),
    NESTED("after", 0, status),
    { 0 },
};
static const struct shape replies[] = {
    NESTED("status", 0, status), NESTED("stale", 0, stale),   NESTED("reap", 0, reap),
    NESTED("fit", 0, fit),       NESTED("canary", 0, canary),
};

static json_t *validate(const struct shape *shape, unsigned form, const json_t *value, const char **fault);

static bool validate_members(const struct shape *member, const json_t *from, json_t *to, const char **fault)
{
    for (; member && member->name; member++)
        if (json_object_set_new(to, member->name,
                                validate(member, member->form, json_object_get(from, member->name), fault)))
            return false;
    return true;
}

static json_t *validate_list(const struct shape *shape, const json_t *list, const char **fault)
{
    AUTO_JSON json_t *copy = json_array();
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_array_append_new(copy, validate(shape, shape->form & ~LIST, json_array_get(list, i), fault)) < 0)
            return NULL;
    return take_pointer(&copy);
}

static bool has_form(const json_t *value, unsigned form)
{
    bool in_range = json_number_value(value) >= 0 && json_number_value(value) < NUMBER_MAX;
    switch (form) {
    case TEXT:
        return json_is_string(value) && json_string_length(value) <= TEXT_MAX_BYTES;
    case COUNT:
        return json_is_integer(value) && in_range;
    case NUMBER:
        return json_is_number(value) && in_range;
    default:
        return false;
    }
}

static json_t *validate(const struct shape *shape, unsigned form, const json_t *value, const char **fault)
{
    *fault = shape->name;
    if (form & LIST)
        return json_is_array(value) && json_array_size(value) <= INVENTORY_MAX_RESOURCES
                   ? validate_list(shape, value, fault)
                   : NULL;
    if (form != OBJECT)
        return (form & NULLABLE && json_is_null(value)) || has_form(value, form & ~NULLABLE) ? json_deep_copy(value)
                                                                                             : NULL;
    AUTO_JSON json_t *copy = json_object();
    return json_is_object(value) && validate_members(shape->members, value, copy, fault) &&
                   validate_members(shape->more, value, copy, fault)
               ? take_pointer(&copy)
               : NULL;
}

json_t *query_reply_validate(const json_t *request, const json_t *reply, cordon_error *error)
{
    const char *fault = "ask";
    json_t *valid = NULL;
    for (size_t i = 0; i < COUNT_OF(replies); i++)
        if (text_equal(json_member_text(request, "ask"), replies[i].name))
            valid = validate(&replies[i], OBJECT, reply, &fault);
    if (!valid)
        error_set(error, CORDON_ERROR_PROTOCOL, "its answer is malformed at '%s'", fault);
    return valid;
}
