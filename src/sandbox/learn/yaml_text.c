#include "sandbox/learn/yaml_text.h"

#include "base/text.h"

#include <string.h>

enum { LINE_BYTES = 100, MAX_COMMENT_BYTES = 1000 };

static uint32_t decode(const char *bytes, size_t length)
{
    uint32_t code = (uint8_t)bytes[0] & (length == 1 ? 0xffU : 0x7fU >> length);
    for (size_t i = 1; i < length; i++)
        code = code << 6 | ((uint8_t)bytes[i] & 0x3fU);
    return code;
}

/* Controls, Unicode's own line ends, and what is invisible or turns the direction of text. */
static bool needs_escape(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code <= 0xa0) || code == 0x61c || (code >= 0x2000 && code <= 0x200f) ||
           (code >= 0x2028 && code <= 0x202f) || (code >= 0x205f && code <= 0x206f) || code == 0xfeff ||
           code == 0xfffe || code == 0xffff;
}

/* Returns how many bytes of `text` it took. */
static size_t add_character(struct buffer *out, const char *text)
{
    size_t length = text_utf8_length(text, strnlen(text, 4));
    uint32_t code = length ? decode(text, length) : (uint8_t)text[0];
    if (length && !needs_escape(code))
        buffer_add(out, text, length);
    else
        buffer_add_format(out, code <= 0xff ? "\\x%02x" : "\\u%04x", code);
    return length ? length : 1;
}

bool yaml_text_can_hold(const char *text)
{
    for (size_t length; *text; text += length)
        if (!(length = text_utf8_length(text, strnlen(text, 4))))
            return false;
    return true;
}

void yaml_text_add_string(struct buffer *out, const char *text)
{
    buffer_add_text(out, "\"");
    while (*text) {
        if (*text == '"' || *text == '\\')
            buffer_add_text(out, "\\");
        text += add_character(out, text);
    }
    buffer_add_text(out, "\"");
}

void yaml_text_add_comment(struct buffer *out, int indent, const char *text)
{
    const char *start = text;
    const char *line = text;
    buffer_add_format(out, "%*s#%s", indent, "", text[0] ? " " : "");
    while (*text && text - start < MAX_COMMENT_BYTES) {
        if (*text == ' ' && text - line + (ptrdiff_t)strcspn(text + 1, " ") >= LINE_BYTES) {
            buffer_add_format(out, "\n%*s#  ", indent, "");
            line = text;
        }
        text += add_character(out, text);
    }
    buffer_add_text(out, *text ? "...\n" : "\n");
}
