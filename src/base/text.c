#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NEAREST_MAX_LENGTH = 64, RANDOM_MAX_DIGITS = 128 };

bool text_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

const char *text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

char *text_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return length < 0 ? NULL : text;
}

bool text_print(char *out, size_t capacity, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(out, capacity, format, arguments);
    va_end(arguments);
    if (length >= 0 && (size_t)length < capacity)
        return true;
    errno = ENAMETOOLONG;
    return false;
}

size_t text_utf8_length(const char *bytes, size_t size)
{
    static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
    const unsigned char *at = (const unsigned char *)bytes;
    if (size == 0 || at[0] < 0x80)
        return size ? 1 : 0;
    size_t length = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;
    if (at[0] < 0xc0 || at[0] > 0xf4 || length > size)
        return 0;
    uint32_t point = at[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (at[i] & 0x3fU);
    }
    return point < smallest[length] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff) ? 0 : length;
}

static bool is_control(const unsigned char *at)
{
    return at[0] < 0x20 || at[0] == 0x7f || (at[0] == 0xc2 && at[1] < 0xa0);
}

char *text_printable(const char *text)
{
    size_t size = strlen(text);
    char *copy = malloc(4 * size + 1);
    if (!copy)
        return NULL;
    char *out = copy;
    for (size_t i = 0; i < size;) {
        size_t length = text_utf8_length(text + i, size - i);
        if (length == 0 || is_control((const unsigned char *)text + i)) {
            *out++ = '\\';
            *out++ = 'x';
            text_hex(text + i++, 1, out);
            out += 2;
            continue;
        }
        while (length--)
            *out++ = text[i++];
    }
    *out = '\0';
    return copy;
}

const char *text_decimal(uint64_t number, char out[DECIMAL_SIZE])
{
    char *first = out + DECIMAL_SIZE - 1;
    *first = '\0';
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    return first;
}

void text_hex(const void *bytes, size_t size, char *out)
{
    static const char digits[] = "0123456789abcdef";
    for (const unsigned char *at = bytes; size--; at++) {
        *out++ = digits[*at >> 4];
        *out++ = digits[*at & 15];
    }
    *out = '\0';
}

int text_random(char *out, size_t capacity, cordon_error *error)
{
    unsigned char bytes[RANDOM_MAX_DIGITS / 2];
    char digits[RANDOM_MAX_DIGITS + 1];
    if (getentropy(bytes, sizeof(bytes)) < 0)
        return fail_errno(error, "get random bytes");
    text_hex(bytes, sizeof(bytes), digits);
    (void)snprintf(out, capacity, "%s", digits);
    return 0;
}

static int folded(char letter)
{
    return letter == '-' ? '_' : tolower((unsigned char)letter);
}

static size_t edit_distance(const char *a, const char *b, size_t b_length)
{
    size_t row[NEAREST_MAX_LENGTH + 1];
    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b_length; j++) {
            size_t replaced = diagonal + (folded(*a) != folded(b[j - 1]));
            size_t added = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = replaced < added ? replaced : added;
        }
    }
    return row[b_length];
}

void nearest_offer(struct nearest *nearest, const char *candidate)
{
    size_t length = strlen(candidate);
    size_t typed_length = strlen(nearest->typed);
    if (length > NEAREST_MAX_LENGTH || typed_length > NEAREST_MAX_LENGTH)
        return;
    size_t distance = edit_distance(nearest->typed, candidate, length);
    size_t longer = length > typed_length ? length : typed_length;
    if (distance <= (longer + 1) / 2 && (!nearest->best || distance < nearest->distance)) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}
