#include "apps/mcp/arguments.h"

#include "base/buffer.h"
#include "base/scope.h"

#include <string.h>

json_t *arguments_schema(const struct parameter *parameters)
{
    static const char *const types[] = { [PARAMETER_TEXT] = "string",
                                         [PARAMETER_BYTES] = "string",
                                         [PARAMETER_COUNT] = "integer",
                                         [PARAMETER_SWITCH] = "boolean" };
    json_t *properties = json_object();
    json_t *required = json_array();
    for (const struct parameter *parameter = parameters; parameter->name; parameter++) {
        json_object_set_new(
            properties, parameter->name,
            json_pack("{ss ss}", "type", types[parameter->type], "description", parameter->description));
        if (parameter->required)
            json_array_append_new(required, json_string(parameter->name));
    }
    return json_pack("{ss so so sb}", "type", "object", "properties", properties, "required", required,
                     "additionalProperties", false);
}

/* To JSON Schema 30.0 is an integer, and some clients have no other way to write one. */
static int check_count(json_t *arguments, const char *name, cordon_error *error)
{
    const json_t *value = json_object_get(arguments, name);
    double number = json_is_number(value) ? json_number_value(value) : -1;
    if (number < 0 || number > 0x1p53 || number != (double)(json_int_t)number)
        return fail(error, CORDON_ERROR_INVALID, "'%s' must be a whole number, from 0 to 2^53", name);
    return json_object_set_new(arguments, name, json_integer((json_int_t)number)) < 0 ? fail_memory(error) : 0;
}

static int check_argument(json_t *arguments, const struct parameter *parameter, cordon_error *error)
{
    const char *name = parameter->name;
    if (json_is_null(json_object_get(arguments, name)))
        json_object_del(arguments, name);
    const json_t *value = json_object_get(arguments, name);
    if (!value)
        return parameter->required ? fail(error, CORDON_ERROR_INVALID, "'%s' is required", name) : 0;
    if (parameter->type == PARAMETER_COUNT)
        return check_count(arguments, name, error);
    if (parameter->type == PARAMETER_SWITCH)
        return json_is_boolean(value) ? 0 : fail(error, CORDON_ERROR_INVALID, "'%s' must be true or false", name);
    if (!json_is_string(value))
        return fail(error, CORDON_ERROR_INVALID, "'%s' must be a string", name);
    if (parameter->type == PARAMETER_TEXT && strlen(json_string_value(value)) != json_string_length(value))
        return fail(error, CORDON_ERROR_INVALID, "'%s' cannot hold a NUL", name);
    return 0;
}

static int check_name(const char *tool, const struct parameter *parameters, const char *name, cordon_error *error)
{
    AUTO(buffer_free) struct buffer names = { 0 };
    for (const struct parameter *parameter = parameters; parameter->name; parameter++) {
        if (strcmp(parameter->name, name) == 0)
            return 0;
        buffer_add_format(&names, "%s%s", names.size ? ", " : "", parameter->name);
    }
    return fail(error, CORDON_ERROR_INVALID,
                "%s has no argument '%.80s' (it takes %s); the sandbox's policy is the user's to set", tool, name,
                names.size ? names.data : "none");
}

int arguments_check(const char *tool, const struct parameter *parameters, json_t *arguments, cordon_error *error)
{
    const char *name;
    json_t *value;
    int status = 0;
    if (arguments && !json_is_object(arguments) && !json_is_null(arguments))
        return fail(error, CORDON_ERROR_INVALID, "the arguments must be an object");
    json_object_foreach (arguments, name, value)
        if ((status = check_name(tool, parameters, name, error)) < 0)
            return status;
    for (const struct parameter *parameter = parameters; status == 0 && parameter->name; parameter++)
        status = check_argument(arguments, parameter, error);
    return status;
}

const char *arguments_text(const json_t *arguments, const char *name)
{
    const char *text = json_member_text(arguments, name);
    return text && text[0] ? text : NULL;
}

uint64_t arguments_count(const json_t *arguments, const char *name)
{
    return (uint64_t)json_integer_value(json_object_get(arguments, name));
}

bool arguments_is_on(const json_t *arguments, const char *name)
{
    return json_is_true(json_object_get(arguments, name));
}
