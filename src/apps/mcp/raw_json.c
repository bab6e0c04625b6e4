#include "apps/mcp/raw_json.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_OUTLINE_BYTES = 64 << 10, ESCAPE_BYTES = sizeof("\\uFFFD") - 1 };

static void advance(struct raw_json_place *place, char byte)
{
    if (place->after_backslash)
        place->after_backslash = false;
    else if (byte == '"')
        place->in_string = !place->in_string;
    else if (place->in_string)
        place->after_backslash = byte == '\\';
    else if (byte == '{' || byte == '[')
        place->depth++;
    else if ((byte == '}' || byte == ']') && place->depth)
        place->depth--;
}

static struct cursor trim(struct cursor text)
{
    while (text.left && isspace(text.at[0]))
        cursor_u8(&text);
    while (text.left && isspace(text.at[text.left - 1]))
        text.left--;
    return text;
}

/* Takes all up to the first of `ends` that is not nested or quoted, and leaves that one. */
static struct cursor take_until(struct cursor *text, const char *ends)
{
    struct raw_json_place place = { 0 };
    size_t size = 0;
    while (size < text->left && (place.depth || place.in_string || !text->at[size] || !strchr(ends, text->at[size])))
        advance(&place, (char)text->at[size++]);
    return trim(cursor_slice(text, size));
}

struct cursor raw_json_member(struct cursor object, const char *name)
{
    struct cursor found = { 0 };
    size_t length = strlen(name);
    object = trim(object);
    for (uint8_t before = '{'; cursor_u8(&object) == before; before = ',') {
        struct cursor key = take_until(&object, ":,}");
        if (cursor_u8(&object) != ':')
            break;
        struct cursor value = take_until(&object, ",}");
        if (key.left == length + 2 && key.at[0] == '"' && memcmp(key.at + 1, name, length) == 0)
            found = value;
    }
    return found;
}

bool raw_json_enter_array(struct cursor *text)
{
    struct cursor rest = trim(*text);
    if (cursor_u8(&rest) != '[')
        return false;
    struct cursor elements = take_until(&rest, "]");
    if (rest.left != 1 || (elements.left && elements.at[elements.left - 1] == ','))
        return false;
    *text = elements;
    return true;
}

bool raw_json_next(struct cursor *elements, struct cursor *element)
{
    if (!elements->left)
        return false;
    *element = take_until(elements, ",");
    cursor_u8(elements);
    return true;
}

/* The code unit of the \u escape at `at`, or 0. */
static unsigned escaped_unit(const char *at, const char *end)
{
    char digits[5] = "";
    if (end - at < ESCAPE_BYTES || at[0] != '\\' || at[1] != 'u')
        return 0;
    memcpy(digits, at + 2, 4);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? (unsigned)strtoul(digits, NULL, 16) : 0;
}

bool raw_json_replace_lone_surrogates(char *text, size_t size)
{
    static const char replacement[ESCAPE_BYTES] = { '\\', 'u', 'F', 'F', 'F', 'D' };
    bool replaced = false;
    for (size_t i = 0; i < size; i += text[i] == '\\' ? 2 : 1) {
        unsigned half = escaped_unit(text + i, text + size) & 0xfc00;
        if (half == 0xd800 && (escaped_unit(text + i + ESCAPE_BYTES, text + size) & 0xfc00) == 0xdc00) {
            i += ESCAPE_BYTES;
        } else if (half == 0xd800 || half == 0xdc00) {
            memcpy(text + i, replacement, sizeof(replacement));
            replaced = true;
        }
    }
    return replaced;
}

void raw_json_outline_add(struct raw_json_outline *outline, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size && outline->text.size < MAX_OUTLINE_BYTES; i++) {
        size_t depth_before = outline->place.depth;
        advance(&outline->place, bytes[i]);
        if (depth_before <= 1 || outline->place.depth <= 1)
            buffer_add(&outline->text, bytes + i, 1);
    }
}
