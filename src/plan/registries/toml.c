#include "plan/registries/toml.h"

#include "base/scope.h"
#include "base/text.h"

#include <string.h>

#define BARE_KEY "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
#define HEXADECIMAL "0123456789abcdefABCDEF"

/* The text ends with a NUL, which nothing here reads past. */
struct parser {
    const char *at;
    struct buffer key;
    toml_visitor *visit;
    void *context;
};

static bool accept_text(struct parser *parser, const char *text)
{
    parser->at += strspn(parser->at, " \t");
    const char *rest = text_after(parser->at, text);
    parser->at = rest ? rest : parser->at;
    return rest != NULL;
}

static void skip_lines(struct parser *parser)
{
    while (*(parser->at += strspn(parser->at, " \t\r\n")) == '#')
        parser->at += strcspn(parser->at, "\n");
}

static bool read_code_point(struct parser *parser, size_t digits, struct buffer *out)
{
    char number[9] = "";
    if (strspn(parser->at, HEXADECIMAL) < digits)
        return false;
    unsigned long code = strtoul(memcpy(number, parser->at, digits), NULL, 16);
    unsigned more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    parser->at += digits;
    buffer_put_u8(out, (uint8_t)(more ? 0xff80U >> more | code >> 6 * more : code));
    while (more--)
        buffer_put_u8(out, (uint8_t)(0x80 | (code >> 6 * more & 0x3f)));
    return code && code <= 0x10ffff;
}

static bool read_escape(struct parser *parser, bool is_long, struct buffer *out)
{
    static const char letters[] = "btnfre\"\\";
    static const char meanings[] = "\b\t\n\f\r\x1b\"\\";
    char letter = *parser->at;
    if (is_long && parser->at[strspn(parser->at, " \t\r")] == '\n') {
        parser->at += strspn(parser->at, " \t\r\n");
        return true;
    }
    if (!letter)
        return false;
    parser->at++;
    const char *found = strchr(letters, letter);
    if (found)
        buffer_add(out, &meanings[found - letters], 1);
    return found || (strchr("xuU", letter) && read_code_point(parser, letter == 'x' ? 2 : letter == 'u' ? 4 : 8, out));
}

static bool read_string(struct parser *parser, struct buffer *out)
{
    const char quote[] = { *parser->at, '\0' };
    bool is_long = parser->at[1] == quote[0] && parser->at[2] == quote[0];
    parser->at += is_long ? 3 : 1;
    if (is_long)
        parser->at += text_after(parser->at, "\r\n") ? 2 : *parser->at == '\n';
    while (*parser->at && (is_long || *parser->at != '\n')) {
        size_t quotes = strspn(parser->at, quote);
        if (quotes >= (is_long ? 3 : 1)) {
            buffer_add(out, parser->at, is_long ? quotes - 3 : 0);
            parser->at += is_long ? quotes : 1;
            return true;
        }
        if (*parser->at++ != '\\' || quote[0] == '\'')
            buffer_add(out, parser->at - 1, 1);
        else if (!read_escape(parser, is_long, out))
            return false;
    }
    return false;
}

/* Appends a dotted key to the parser's. */
static bool read_key(struct parser *parser)
{
    struct buffer *key = &parser->key;
    do {
        buffer_add_text(key, key->size ? TOML_SEPARATOR : "");
        size_t start = key->size;
        size_t length = strspn(parser->at += strspn(parser->at, " \t"), BARE_KEY);
        buffer_add(key, parser->at, length);
        parser->at += length;
        if (!length && ((*parser->at != '"' && *parser->at != '\'') || !read_string(parser, key)))
            return false;
        if (key->failed || key->size > TOML_MAX_KEY_BYTES || (key->size && strstr(key->data + start, TOML_SEPARATOR)))
            return false;
    } while (accept_text(parser, "."));
    return true;
}

static bool read_pair(struct parser *parser, size_t depth, bool is_wanted);
static bool read_value(struct parser *parser, size_t depth, bool is_wanted);

static bool read_items(struct parser *parser, const char *closer, size_t depth, bool is_wanted)
{
    do {
        skip_lines(parser);
        if (accept_text(parser, closer))
            return true;
        if (!(closer[0] == '}' ? read_pair(parser, depth, is_wanted) : read_value(parser, depth, false)))
            return false;
        skip_lines(parser);
    } while (accept_text(parser, ","));
    return accept_text(parser, closer);
}

static bool read_value(struct parser *parser, size_t depth, bool is_wanted)
{
    AUTO(buffer_free) struct buffer value = { 0 };
    if (depth == TOML_MAX_DEPTH)
        return false;
    if (accept_text(parser, "["))
        return read_items(parser, "]", depth + 1, false);
    if (accept_text(parser, "{"))
        return read_items(parser, "}", depth + 1, is_wanted);
    if (*parser->at == '"' || *parser->at == '\'') {
        if (!read_string(parser, &value))
            return false;
    } else {
        size_t length = strspn(parser->at, BARE_KEY "+.: ");
        while (length && parser->at[length - 1] == ' ')
            length--;
        buffer_add(&value, parser->at, length);
        parser->at += length;
        if (!length)
            return false;
    }
    if (is_wanted && !value.failed && parser->key.size)
        parser->visit(parser->context, parser->key.data, value.size ? value.data : "");
    return !value.failed;
}

static bool read_pair(struct parser *parser, size_t depth, bool is_wanted)
{
    size_t outer = parser->key.size;
    bool is_valid = read_key(parser) && accept_text(parser, "=") && read_value(parser, depth, is_wanted);
    buffer_truncate(&parser->key, outer);
    return is_valid;
}

static bool read_lines(struct parser *parser)
{
    bool in_array = false;
    for (skip_lines(parser); *parser->at; skip_lines(parser)) {
        if (accept_text(parser, "[")) {
            in_array = accept_text(parser, "[");
            buffer_truncate(&parser->key, 0);
            if (!read_key(parser) || !accept_text(parser, in_array ? "]]" : "]"))
                return false;
        } else if (!read_pair(parser, 0, !in_array)) {
            return false;
        }
        if (!strchr("#\r\n", *(parser->at += strspn(parser->at, " \t"))))
            return false;
    }
    return true;
}

size_t toml_parse(const char *text, size_t size, toml_visitor *visit, void *context)
{
    struct parser parser = { text, .visit = visit, .context = context };
    bool is_valid = read_lines(&parser) && parser.at == text + size;
    size_t line = 1;
    buffer_free(&parser.key);
    for (const char *at = text; !is_valid && at < parser.at; at++)
        line += *at == '\n';
    return is_valid ? 0 : line;
}

void toml_add_string(struct buffer *out, const char *text, size_t length)
{
    buffer_add_text(out, "\"");
    for (const unsigned char *at = (const unsigned char *)text; length--; at++)
        if (*at < ' ' || *at == 0x7f || *at == '"' || *at == '\\')
            buffer_add_format(out, "\\u%04x", *at);
        else
            buffer_put_u8(out, *at);
    buffer_add_text(out, "\"");
}
