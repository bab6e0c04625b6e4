#include "plan/git/config_file.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

const char gitconfig_no_value[] = "true";

/* The end of the text reads as the end of a line. */
static int peek(const struct cursor *text)
{
    return text->left ? text->at[0] : '\n';
}

static int next(struct cursor *text)
{
    int letter = text->left ? cursor_u8(text) : '\n';
    return letter == '\r' && peek(text) == '\n' ? next(text) : letter;
}

static void skip_blanks(struct cursor *text)
{
    while (peek(text) == ' ' || peek(text) == '\t' || peek(text) == '\r')
        cursor_u8(text);
}

static void skip_line(struct cursor *text)
{
    while (next(text) != '\n')
        continue;
}

static void read_name(struct cursor *text, struct buffer *out)
{
    while (isalnum(peek(text)) || peek(text) == '-' || peek(text) == '.')
        buffer_put_u8(out, (uint8_t)tolower(next(text)));
    skip_blanks(text);
}

static bool read_section(struct cursor *text, struct buffer *section)
{
    section->size = 0;
    read_name(text, section);
    if (peek(text) == '"') {
        next(text);
        buffer_put_u8(section, '.');
        for (int letter; (letter = next(text)) != '"';) {
            if (letter == '\n')
                return false;
            buffer_put_u8(section, (uint8_t)(letter == '\\' ? next(text) : letter));
        }
    }
    buffer_put_u8(section, '.');
    return next(text) == ']';
}

static void read_value(struct cursor *text, struct buffer *value)
{
    size_t kept = 0; /* without trailing blanks */
    bool quoted = false;
    skip_blanks(text);
    for (int letter; (letter = next(text)) != '\n';) {
        if (!quoted && (letter == '#' || letter == ';')) {
            skip_line(text);
            break;
        }
        bool blank = !quoted && isspace(letter);
        if (letter == '"')
            quoted = !quoted;
        else if (letter != '\\')
            buffer_put_u8(value, (uint8_t)letter);
        else if ((letter = next(text)) != '\n')
            buffer_put_u8(value, (uint8_t)(letter == 'n'   ? '\n'
                                           : letter == 't' ? '\t'
                                           : letter == 'b' ? '\b'
                                                           : letter));
        if (!blank)
            kept = value->size;
    }
    value->size = kept;
    buffer_put_u8(value, 0);
}

static bool read_setting(struct cursor *text, const struct buffer *section, gitconfig_visitor *visit, void *context)
{
    AUTO(buffer_free) struct buffer key = { 0 };
    AUTO(buffer_free) struct buffer value = { 0 };
    buffer_add(&key, section->data, section->size);
    read_name(text, &key);
    if (key.size == section->size)
        return false;
    if (peek(text) == '=' && next(text))
        read_value(text, &value);
    if (!key.failed && !value.failed)
        visit(context, key.data, value.size ? value.data : gitconfig_no_value);
    return true;
}

void gitconfig_parse(struct cursor text, gitconfig_visitor *visit, void *context)
{
    AUTO(buffer_free) struct buffer section = { 0 };
    if (text.left >= 3 && memcmp(text.at, "\xef\xbb\xbf", 3) == 0)
        cursor_bytes(&text, 3);
    for (bool sound = true; sound && text.left;) {
        if (isspace(peek(&text)))
            next(&text);
        else if (peek(&text) == '#' || peek(&text) == ';')
            skip_line(&text);
        else if (peek(&text) == '[' && next(&text))
            sound = read_section(&text, &section);
        else
            sound = read_setting(&text, &section, visit, context);
    }
}

bool gitconfig_locate(const char *path, const char *from, const char *home, char out[PATH_MAX])
{
    const char *in_home = text_after(path, "~/");
    if (in_home || path[0] == '/')
        return text_print(out, PATH_MAX, "%s%s", in_home ? home : "", in_home ? path + 1 : path);
    return text_print(out, PATH_MAX, "%.*s%s", (int)(path_name(from) - from), from, path);
}

static void add_quoted(struct buffer *out, const char *text, size_t length)
{
    buffer_put_u8(out, '"');
    for (size_t i = 0; i < length; i++) {
        if (strchr("\"\\\n", text[i]))
            buffer_put_u8(out, '\\');
        buffer_put_u8(out, (uint8_t)(text[i] == '\n' ? 'n' : text[i]));
    }
    buffer_put_u8(out, '"');
}

void gitconfig_add(struct buffer *text, const char *key, const char *value)
{
    const char *first = strchr(key, '.');
    const char *last = strrchr(key, '.');
    if (!first)
        return;
    buffer_add_format(text, "[%.*s%s", (int)(first - key), key, first < last ? " " : "");
    if (first < last)
        add_quoted(text, first + 1, (size_t)(last - first - 1));
    buffer_add_format(text, "]\n\t%s%s", last + 1, value == gitconfig_no_value ? "" : " = ");
    if (value != gitconfig_no_value)
        add_quoted(text, value, strlen(value));
    buffer_put_u8(text, '\n');
}
