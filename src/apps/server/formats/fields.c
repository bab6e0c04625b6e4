#include "apps/server/formats/fields.h"

#include "base/scope.h"
#include "base/text.h"

#include <sodium.h>
#include <string.h>

enum { MAX_DEPTH = 32, MAX_VALUES = 65536 };

/* Before parsing, since a parsed value takes a hundred times the memory of the shortest text for it. */
static int check_shape(struct cursor text, cordon_error *error)
{
    int depth = 0;
    int values = 0;
    bool quoted = false;
    while (text.left && depth <= MAX_DEPTH && values <= MAX_VALUES) {
        uint8_t character = cursor_u8(&text);
        if (quoted && character == '\\')
            cursor_u8(&text);
        quoted ^= character == '"';
        if (!quoted) {
            depth += (character == '[' || character == '{') - (character == ']' || character == '}');
            values += character == ',' || character == '[' || character == '{';
        }
    }
    if (depth > MAX_DEPTH)
        return fail(error, CORDON_ERROR_INVALID, "the JSON is nested more than %d deep", MAX_DEPTH);
    return values > MAX_VALUES ? fail(error, CORDON_ERROR_LIMIT, "the JSON has more than %d values", MAX_VALUES) : 0;
}

int fields_parse(struct cursor text, json_t **object, cordon_error *error)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    json_error_t problem;
    if (text.left >= strlen(byte_order_mark) && memcmp(text.at, byte_order_mark, strlen(byte_order_mark)) == 0)
        cursor_bytes(&text, strlen(byte_order_mark));
    if (text.left == 0)
        text = cursor_over("{}", 2);
    int status = check_shape(text, error);
    if (status < 0)
        return status;
    if (!(*object = json_loadb((const char *)text.at, text.left, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &problem)))
        return fail(error, CORDON_ERROR_INVALID, "malformed JSON at line %d, column %d: %s", problem.line,
                    problem.column,
                    json_error_code(&problem) == json_error_null_character ? "text cannot hold a NUL" : problem.text);
    return json_is_object(*object) ? 0 : fail(error, CORDON_ERROR_INVALID, "the body must be a JSON object");
}

static bool holds_only_text(json_t *container)
{
    const char *name;
    size_t index;
    json_t *item;
    json_array_foreach (container, index, item)
        if (!json_is_string(item))
            return false;
    json_object_foreach (container, name, item)
        if (!json_is_string(item))
            return false;
    return true;
}

static bool holds_only_objects(const json_t *array)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (!json_is_object(json_array_get(array, i)))
            return false;
    return true;
}

/* To JSON, 3.0 is 3. */
static bool is_count(const json_t *value)
{
    double number = json_number_value(value);
    return json_is_number(value) && number >= 0 && number <= INT32_MAX && number == (int32_t)number;
}

/* NULL if it is of that type. */
static const char *expected_instead(json_t *value, enum field_type type)
{
    switch (type) {
    case FIELD_TEXT:
        return json_is_string(value) ? NULL : "text";
    case FIELD_COUNT:
        return is_count(value) ? NULL : "a whole number from 0 to 2147483647";
    case FIELD_SWITCH:
        return json_is_boolean(value) ? NULL : "true or false";
    case FIELD_OBJECT:
        return json_is_object(value) ? NULL : "an object";
    case FIELD_TEXTS:
        return json_is_array(value) && holds_only_text(value) ? NULL : "an array of text";
    case FIELD_OBJECTS:
        return json_is_array(value) && holds_only_objects(value) ? NULL : "an array of objects";
    case FIELD_TEXT_MAP:
        return json_is_object(value) && holds_only_text(value) ? NULL : "an object whose values are text";
    }
    return NULL;
}

static int check_member(const char *name, json_t *value, const struct field *fields, cordon_error *error)
{
    struct nearest nearest = { .typed = name };
    for (; fields->name && strcmp(fields->name, name) != 0; fields++)
        nearest_offer(&nearest, fields->name);
    if (!fields->name && nearest.best)
        return fail(error, CORDON_ERROR_INVALID, "'%.80s' is not supported; did you mean '%s'?", name, nearest.best);
    if (!fields->name)
        return fail(error, CORDON_ERROR_INVALID, "'%.80s' is not supported", name);
    const char *expected = expected_instead(value, fields->type);
    return expected ? fail(error, CORDON_ERROR_INVALID, "'%s' must be %s", name, expected) : 0;
}

int fields_check(json_t *object, const struct field *fields, cordon_error *error)
{
    const char *name;
    json_t *value;
    void *next;
    json_object_foreach_safe (object, next, name, value) {
        int status = json_is_null(value) ? json_object_del(object, name) : check_member(name, value, fields, error);
        if (status < 0)
            return status;
    }
    for (; fields->name; fields++)
        if (fields->required && !json_object_get(object, fields->name))
            return fail(error, CORDON_ERROR_INVALID, "'%s' is missing", fields->name);
    return 0;
}

unsigned fields_count(const json_t *object, const char *name)
{
    return (unsigned)json_number_value(json_object_get(object, name));
}

bool fields_is_on(const json_t *object, const char *name)
{
    return json_is_true(json_object_get(object, name));
}

int fields_check_e2b_name(const char *name, cordon_error *error)
{
    enum { MAX_LENGTH = 128 };
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-");
    if (length == 0 || length > MAX_LENGTH || name[length])
        return fail(error, CORDON_ERROR_INVALID, "a name has 1 to %d letters, digits, '_' and '-'", MAX_LENGTH);
    return 0;
}

json_t *fields_encode_base64(const void *bytes, size_t size)
{
    size_t capacity = sodium_base64_encoded_len(size, sodium_base64_VARIANT_ORIGINAL);
    AUTO_FREE char *text = malloc(capacity);
    return text ? json_string_nocheck(sodium_bin2base64(text, capacity, bytes, size, sodium_base64_VARIANT_ORIGINAL))
                : NULL;
}

int fields_decode_base64(const char *text, struct buffer *out, cordon_error *error)
{
    size_t length = strlen(text);
    size_t size = 0;
    uint8_t *room = (uint8_t *)buffer_reserve(out, length + 1);
    if (!room)
        return fail_memory(error);
    if (sodium_base642bin(room, length, text, length, "\r\n", &size, NULL, sodium_base64_VARIANT_ORIGINAL) < 0)
        return fail(error, CORDON_ERROR_INVALID, "the input is not valid base64");
    buffer_commit(out, size);
    return 0;
}
