#include "base/json.h"

#include "base/buffer.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/timestamp.h"

#include <string.h>

#define REPLACEMENT "\xef\xbf\xbd"
#define ESCAPE REPLACEMENT "x"

enum { ESCAPE_BYTES = sizeof(ESCAPE "FF") - 1 };

/* The byte that `text` starts by spelling, or 0. */
static char escaped_byte(const char *text)
{
    const char *digits = text_after(text, ESCAPE);
    if (!digits || !digits[0] || !strchr("89ABCDEF", digits[0]) || !digits[1] || !strchr("0123456789ABCDEF", digits[1]))
        return 0;
    return (char)strtol((char[]){ digits[0], digits[1], '\0' }, NULL, 16);
}

static json_t *replace_invalid(const char *bytes, size_t size, bool reversibly)
{
    AUTO(buffer_free) struct buffer valid = { 0 };
    for (size_t i = 0; i < size;) {
        size_t length = reversibly && escaped_byte(bytes + i) ? 0 : text_utf8_length(bytes + i, size - i);
        if (length)
            buffer_add(&valid, bytes + i, length);
        else if (reversibly)
            buffer_add_format(&valid, ESCAPE "%02X", (uint8_t)bytes[i]);
        else
            buffer_add_text(&valid, REPLACEMENT);
        i += length ? length : 1;
    }
    return valid.failed ? NULL : json_stringn(valid.data, valid.size);
}

json_t *json_text_sized(const char *bytes, size_t size)
{
    json_t *whole = json_stringn(bytes ? bytes : "", size);
    return whole ? whole : replace_invalid(bytes, size, false);
}

json_t *json_text(const char *text)
{
    if (!text)
        return json_null();
    json_t *whole = strstr(text, ESCAPE) ? NULL : json_string(text);
    return whole ? whole : replace_invalid(text, strlen(text), true);
}

char *json_text_decode(const char *text)
{
    char *bytes = malloc(strlen(text) + 1);
    char *end = bytes;
    if (!bytes)
        return NULL;
    while (*text) {
        char byte = escaped_byte(text);
        *end++ = (char)(byte ? byte : *text);
        text += byte ? ESCAPE_BYTES : 1;
    }
    *end = '\0';
    return bytes;
}

json_t *json_texts(const struct strings *list)
{
    AUTO_JSON json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++)
        if (json_array_append_new(array, json_text(list->items[i])) < 0)
            return NULL;
    return take_pointer(&array);
}

json_t *json_timestamp(int64_t wall_ms)
{
    char text[TIMESTAMP_SIZE];
    timestamp_format(wall_ms, text);
    return json_string(text);
}

json_t *json_report(void)
{
    return json_pack("{si}", "schema_version", SCHEMA_VERSION);
}

const char *json_member_text(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

json_t *json_find_by_member(const json_t *array, const char *name, const char *text)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (text_equal(json_member_text(json_array_get(array, i), name), text))
            return json_array_get(array, i);
    return NULL;
}

char *json_finish(json_t *value, cordon_error *error)
{
    char *text = value ? json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(15)) : NULL;
    json_decref(value);
    if (!text)
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    return text;
}
