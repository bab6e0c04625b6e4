#include "apps/server/formats/multipart.h"

#include "base/scope.h"
#include "base/text.h"

#include <string.h>
#include <strings.h>

enum { GO_ON = MULTIPART_END + 1 };

/* Consumes `text` if it comes next, in any letter case. */
static bool skip_word(struct cursor *input, const char *text)
{
    size_t size = strlen(text);
    return input->left >= size && strncasecmp((const char *)input->at, text, size) == 0 && cursor_bytes(input, size);
}

static bool next_is_among(const struct cursor *input, const char *set)
{
    return input->left && input->at[0] && strchr(set, input->at[0]);
}

static void skip_blanks(struct cursor *input)
{
    while (next_is_among(input, " \t"))
        cursor_u8(input);
}

/* Browsers escape with percent signs, and older clients with backslashes. */
static char quoted_character(struct cursor *input)
{
    static const struct {
        const char *spelling;
        char meaning;
    } escapes[] = { { "%22", '"' }, { "%0A", '\n' }, { "%0D", '\r' }, { "\\\"", '"' }, { "\\\\", '\\' } };
    for (size_t i = 0; i < COUNT_OF(escapes); i++)
        if (skip_word(input, escapes[i].spelling))
            return escapes[i].meaning;
    return (char)cursor_u8(input);
}

/* A NULL `out` skips it. */
static bool read_value(struct cursor *input, char *out, size_t capacity)
{
    bool quoted = skip_word(input, "\"");
    size_t size = 0;
    while (input->left && !next_is_among(input, quoted ? "\"" : "; \t")) {
        char character = (char)(quoted ? quoted_character(input) : cursor_u8(input));
        if (!character || (out && size + 1 >= capacity))
            return false;
        if (out)
            out[size++] = character;
    }
    if (out)
        out[size] = '\0';
    return !quoted || skip_word(input, "\"");
}

/* Finds `prefix`, a name and "=", among a header's parameters. A missing one is empty. */
static bool read_parameter(struct cursor header, const char *prefix, char *out, size_t capacity)
{
    out[0] = '\0';
    while (header.left) {
        uint8_t character = cursor_u8(&header);
        if (character == '=' && !read_value(&header, NULL, 0))
            return false;
        skip_blanks(&header);
        if (character == ';' && skip_word(&header, prefix))
            return read_value(&header, out, capacity);
    }
    return true;
}

int multipart_start(struct multipart *parser, const char *content_type, cordon_error *error)
{
    char boundary[MULTIPART_MAX_BOUNDARY + 1];
    if (!read_parameter(cursor_over(content_type, strlen(content_type)), "boundary=", boundary, sizeof(boundary)) ||
        !boundary[0])
        return fail(error, CORDON_ERROR_INVALID, "the multipart type needs a boundary of 1 to %d characters",
                    MULTIPART_MAX_BOUNDARY);
    parser->place = AT_START;
    text_print(parser->delimiter, sizeof(parser->delimiter), "\r\n--%s", boundary);
    return 0;
}

/* How many bytes come before `text`, or SIZE_MAX. */
static size_t offset_of(const struct cursor *input, const char *text)
{
    const uint8_t *found = input->left ? memmem(input->at, input->left, text, strlen(text)) : NULL;
    return found ? (size_t)(found - input->at) : SIZE_MAX;
}

/* The first delimiter needs no line end before it. */
static int read_start(struct multipart *parser, struct cursor *input)
{
    const char *bare = parser->delimiter + 2;
    if (input->left < strlen(bare))
        return MULTIPART_MORE;
    bool found = memcmp(input->at, bare, strlen(bare)) == 0;
    cursor_bytes(input, found ? strlen(bare) : 0);
    parser->place = found ? AFTER_DELIMITER : IN_PREAMBLE;
    return GO_ON;
}

static int read_data(struct multipart *parser, struct cursor *input, struct cursor *data)
{
    bool in_part = parser->place == IN_DATA;
    size_t length = strlen(parser->delimiter);
    size_t size = offset_of(input, parser->delimiter);
    if (size == 0) {
        cursor_bytes(input, length);
        parser->place = AFTER_DELIMITER;
        return in_part ? MULTIPART_END : GO_ON;
    }
    /* The last bytes may be the start of a delimiter. */
    if (size == SIZE_MAX && input->left < length)
        return MULTIPART_MORE;
    *data = cursor_slice(input, size == SIZE_MAX ? input->left - length + 1 : size);
    return in_part ? MULTIPART_DATA : GO_ON;
}

static int read_after_delimiter(struct multipart *parser, struct cursor *input, cordon_error *error)
{
    skip_blanks(input);
    if (input->left < 2)
        return MULTIPART_MORE;
    if (memcmp(input->at, "\r\n", 2) == 0)
        parser->place = IN_HEADERS; /* which keep this line end, so that even none of them end in an empty line */
    else if (skip_word(input, "--"))
        parser->place = IN_EPILOGUE;
    else
        return fail(error, CORDON_ERROR_INVALID, "a multipart boundary is followed by other text");
    return GO_ON;
}

/* False for a header which says that the part's bytes are not the file's. */
static bool is_verbatim(struct cursor header)
{
    if (!skip_word(&header, "Content-Transfer-Encoding:") && !skip_word(&header, "Content-Encoding:"))
        return !skip_word(&header, "Content-Range:");
    skip_blanks(&header);
    return skip_word(&header, "binary") || skip_word(&header, "8bit") || skip_word(&header, "7bit") ||
           skip_word(&header, "identity");
}

static int read_headers(struct multipart *parser, struct cursor *input, cordon_error *error)
{
    size_t size = offset_of(input, "\r\n\r\n");
    if ((size == SIZE_MAX ? input->left + 1 : size + 4) > MULTIPART_MAX_HEADER_BYTES)
        return fail(error, CORDON_ERROR_LIMIT, "a part's headers are over %d bytes", MULTIPART_MAX_HEADER_BYTES);
    if (size == SIZE_MAX)
        return MULTIPART_MORE;
    struct cursor headers = cursor_slice(input, size + 2);
    cursor_bytes(input, 2);
    parser->field[0] = parser->filename[0] = '\0';
    while (headers.left) {
        struct cursor line = cursor_slice(&headers, offset_of(&headers, "\r\n"));
        cursor_bytes(&headers, 2);
        if (!is_verbatim(line))
            return fail(error, CORDON_ERROR_INVALID,
                        "a part must be a whole file as it is, with no Content-Range and no encoding");
        if (skip_word(&line, "Content-Disposition:") &&
            (!read_parameter(line, "name=", parser->field, sizeof(parser->field)) ||
             !read_parameter(line, "filename=", parser->filename, sizeof(parser->filename))))
            return fail(error, CORDON_ERROR_INVALID, "a part's Content-Disposition is malformed or too long");
    }
    parser->place = IN_DATA;
    return MULTIPART_BEGIN;
}

static int step(struct multipart *parser, struct cursor *input, struct cursor *data, cordon_error *error)
{
    switch (parser->place) {
    case AT_START:
        return read_start(parser, input);
    case AFTER_DELIMITER:
        return read_after_delimiter(parser, input, error);
    case IN_HEADERS:
        return read_headers(parser, input, error);
    case IN_EPILOGUE:
        cursor_bytes(input, input->left);
        return MULTIPART_MORE;
    default:
        return read_data(parser, input, data);
    }
}

int multipart_next(struct multipart *parser, struct cursor *input, struct cursor *data, cordon_error *error)
{
    int event = GO_ON;
    while (event == GO_ON)
        event = step(parser, input, data, error);
    return event;
}

bool multipart_is_whole(const struct multipart *parser)
{
    return parser->place == IN_EPILOGUE;
}
