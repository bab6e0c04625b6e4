#include "plan/git/config_file.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"

#include <string.h>

const char gitconfig_no_value[] = "true";

/* The end of the text reads as the end of a line. */
static int next(struct cursor *text)
{
    int letter = text->left ? cursor_u8(text) : '\n';
    return letter == '\r' && text->left && text->at[0] == '\n' ? cursor_u8(text) : letter;
}

/* Git's own classes, which no locale changes. A vertical tab or a form feed is no space to it. */
static bool is_space(int letter)
{
    return letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n';
}

static bool is_letter(int letter)
{
    return (letter | 0x20) >= 'a' && (letter | 0x20) <= 'z';
}

static bool is_name_letter(int letter)
{
    return is_letter(letter) || (letter >= '0' && letter <= '9') || letter == '-';
}

static void put_lower(struct buffer *out, int letter)
{
    buffer_put_u8(out, (uint8_t)(is_letter(letter) ? letter | 0x20 : letter));
}

static void skip_line(struct cursor *text)
{
    while (next(text) != '\n')
        continue;
}

/* `letter` is the space after the section's name. */
static bool read_subsection(struct cursor *text, int letter, struct buffer *section)
{
    while (is_space(letter) && letter != '\n')
        letter = next(text);
    if (letter != '"')
        return false;
    buffer_put_u8(section, '.');
    while ((letter = next(text)) != '"') {
        if (letter == '\\')
            letter = next(text);
        if (letter == '\n')
            return false;
        buffer_put_u8(section, (uint8_t)letter);
    }
    return next(text) == ']';
}

static bool read_section(struct gitconfig_reader *reader)
{
    struct buffer *section = &reader->key_bytes;
    int letter;
    buffer_truncate(section, 0);
    while (is_name_letter(letter = next(&reader->text)) || letter == '.')
        put_lower(section, letter);
    if ((letter != ']' && (!is_space(letter) || !read_subsection(&reader->text, letter, section))) || !section->size)
        return false;
    buffer_put_u8(section, '.');
    reader->section_length = section->size;
    return true;
}

static bool read_escape(struct cursor *text, struct buffer *value)
{
    static const char escapes[] = "ntb\\\"";
    int letter = next(text);
    const char *found = letter ? strchr(escapes, letter) : NULL;
    if (found)
        buffer_put_u8(value, (uint8_t) "\n\t\b\\\""[found - escapes]);
    return found || letter == '\n';
}

/* Before 2.45, git turned a tab within an unquoted value into a space. */
static bool read_value(struct cursor *text, struct buffer *value)
{
    size_t kept = 0; /* without trailing blanks */
    bool quoted = false;
    buffer_truncate(value, 0);
    for (int letter; (letter = next(text)) != '\n';) {
        if (!quoted && (letter == '#' || letter == ';')) {
            skip_line(text);
            break;
        }
        bool blank = !quoted && is_space(letter);
        if (letter == '"')
            quoted = !quoted;
        else if (letter == '\\' && !read_escape(text, value))
            return false;
        else if (letter != '\\' && (!blank || value->size))
            buffer_put_u8(value, (uint8_t)letter);
        if (!blank)
            kept = value->size;
    }
    buffer_truncate(value, kept);
    buffer_put_u8(value, 0);
    return !quoted && !value->failed;
}

static bool read_setting(struct gitconfig_reader *reader, int letter)
{
    buffer_truncate(&reader->key_bytes, reader->section_length);
    for (; is_name_letter(letter); letter = next(&reader->text))
        put_lower(&reader->key_bytes, letter);
    while (letter == ' ' || letter == '\t')
        letter = next(&reader->text);
    if (letter != '\n' && (letter != '=' || !read_value(&reader->text, &reader->value_bytes)))
        return false;
    reader->key = reader->key_bytes.data;
    reader->value = letter == '\n' ? gitconfig_no_value : reader->value_bytes.data;
    return !reader->key_bytes.failed;
}

struct gitconfig_reader gitconfig_reader(struct cursor text)
{
    if (text.left >= 3 && memcmp(text.at, "\xef\xbb\xbf", 3) == 0)
        cursor_bytes(&text, 3);
    return (struct gitconfig_reader){ .text = text };
}

bool gitconfig_next(struct gitconfig_reader *reader)
{
    while (!reader->failed && reader->text.left) {
        reader->left_before = reader->text.left;
        int letter = next(&reader->text);
        if (letter == '#' || letter == ';')
            skip_line(&reader->text);
        else if (letter == '[')
            reader->failed = !read_section(reader);
        else if (is_letter(letter) && read_setting(reader, letter))
            return true;
        else
            reader->failed = !is_space(letter);
    }
    return false;
}

void gitconfig_reader_free(struct gitconfig_reader *reader)
{
    buffer_free(&reader->key_bytes);
    buffer_free(&reader->value_bytes);
}

void gitconfig_parse(struct cursor text, gitconfig_visitor *visit, void *context)
{
    AUTO(gitconfig_reader_free) struct gitconfig_reader reader = gitconfig_reader(text);
    while (gitconfig_next(&reader))
        visit(context, reader.key, reader.value);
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
