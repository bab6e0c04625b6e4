#include "network/secrets/http/redactor.h"

#include "base/scope.h"
#include "base/text.h"

#include <ctype.h>
#include <sodium.h>
#include <string.h>

/* `variant` is the encoder's own. */
typedef void encoder(const char *text, size_t size, int variant, struct buffer *out);

static void encode_nothing(const char *text, size_t size, int variant, struct buffer *out)
{
    (void)variant;
    buffer_add(out, text, size);
}

static void encode_percent(const char *text, size_t size, int keeps_slash, struct buffer *out)
{
    for (const unsigned char *at = (const unsigned char *)text; size--; at++)
        buffer_add_format(out, isalnum(*at) || strchr(keeps_slash ? "-._~/" : "-._~", *at) ? "%c" : "%%%02X", *at);
}

static void encode_json(const char *text, size_t size, int keeps_slash, struct buffer *out)
{
    for (; size--; text++)
        buffer_add_format(out, strchr(keeps_slash ? "\"\\" : "\"\\/", *text) ? "\\%c" : "%c", *text);
}

static void encode_hex(const char *text, size_t size, int variant, struct buffer *out)
{
    char *room = buffer_reserve(out, 2 * size + 1);
    (void)variant;
    if (room) {
        text_hex(text, size, room);
        buffer_commit(out, 2 * size);
    }
}

/* The digits that `text` alone decides, when `offset` bytes of a group of three come before it. */
static void encode_base64_within(const char *text, size_t size, size_t offset, int alphabet, struct buffer *out)
{
    AUTO(buffer_free) struct buffer padded = { 0 };
    buffer_add(&padded, "\0\0", offset);
    buffer_add(&padded, text, size);
    size_t capacity = sodium_base64_encoded_len(padded.size, alphabet);
    char *room = buffer_reserve(out, capacity);
    out->failed |= padded.failed;
    if (out->failed)
        return;
    sodium_bin2base64(room, capacity, (unsigned char *)padded.data, padded.size, alphabet);
    buffer_commit(out, padded.size * 8 / 6);
    buffer_drop_front(out, (offset * 8 + 5) / 6);
}

static void encode_base64(const char *text, size_t size, int offset, struct buffer *out)
{
    encode_base64_within(text, size, (size_t)offset, sodium_base64_VARIANT_ORIGINAL_NO_PADDING, out);
}

static void encode_base64_for_urls(const char *text, size_t size, int offset, struct buffer *out)
{
    encode_base64_within(text, size, (size_t)offset, sodium_base64_VARIANT_URLSAFE_NO_PADDING, out);
}

static const struct {
    encoder *encode;
    int variants;
} encodings[] = {
    { encode_nothing, 1 }, { encode_percent, 2 }, { encode_json, 2 },
    { encode_hex, 1 },     { encode_base64, 3 },  { encode_base64_for_urls, 3 },
};

static bool has_pattern(const struct redactor *redactor, const struct buffer *text)
{
    for (size_t i = 0; i < redactor->pattern_count; i++)
        if (text_equal(redactor->patterns[i].text.data, text->data))
            return true;
    return false;
}

/* The mask is the placeholder in the same encoding, as far as that fits. */
static void add_pattern(struct redactor *redactor, const struct secret *secret, encoder *encode, int variant)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    size_t size = strlen(secret->value);
    encode(secret->value, size, variant, &text);
    if (!text.failed && has_pattern(redactor, &text))
        return;
    struct redactor_pattern *pattern =
        text.failed ? NULL : array_append(&redactor->patterns, &redactor->pattern_count, sizeof(*pattern));
    if (!pattern) {
        redactor->failed = true;
        return;
    }
    *pattern = (struct redactor_pattern){ .text = text, .name = secret->name };
    text = (struct buffer){ 0 };
    encode(secret->placeholder, strnlen(secret->placeholder, size), variant, &pattern->mask);
    while (pattern->mask.size < pattern->text.size && !pattern->mask.failed)
        buffer_add_text(&pattern->mask, "x");
    redactor->failed |= pattern->mask.failed;
    if (pattern->text.size > redactor->longest)
        redactor->longest = pattern->text.size;
}

void redactor_add(struct redactor *redactor, const struct secret *secret)
{
    for (size_t i = 0; i < COUNT_OF(encodings); i++)
        for (int variant = 0; variant < encodings[i].variants; variant++)
            add_pattern(redactor, secret, encodings[i].encode, variant);
}

void redactor_free(struct redactor *redactor)
{
    for (size_t i = 0; i < redactor->pattern_count; i++) {
        buffer_free(&redactor->patterns[i].text);
        buffer_free(&redactor->patterns[i].mask);
    }
    free(redactor->patterns);
    buffer_free(&redactor->held);
    buffer_free(&redactor->masked);
}

/* Searches the original and writes into the copy, so that one secret's mask cannot hide another from the search. */
static void mask(struct redactor *redactor, const char *original, size_t size, char *copy)
{
    for (size_t i = 0; i < redactor->pattern_count; i++) {
        const struct redactor_pattern *pattern = &redactor->patterns[i];
        for (const char *at = original;
             (at = memmem(at, size - (size_t)(at - original), pattern->text.data, pattern->text.size)); at++) {
            memcpy(copy + (at - original), pattern->mask.data, pattern->text.size);
            redactor->found = pattern->name;
        }
    }
}

void redactor_copy(struct redactor *redactor, const char *bytes, size_t size, struct buffer *out)
{
    out->failed |= redactor->failed;
    buffer_add(out, bytes, size);
    if (size && !out->failed)
        mask(redactor, bytes, size, out->data + out->size - size);
}

static void release(struct redactor *redactor, size_t kept, struct buffer *out)
{
    out->failed |= redactor->failed;
    if (out->failed || kept == redactor->held.size)
        return;
    size_t size = redactor->held.size - kept;
    buffer_add(out, redactor->masked.data, size);
    buffer_drop_front(&redactor->held, size);
    buffer_drop_front(&redactor->masked, size);
}

/* No secret has a control character, so a line is complete at its end. */
static size_t open_end_size(const struct redactor *redactor)
{
    const struct buffer *held = &redactor->held;
    size_t size = 0;
    while (size < held->size && size + 1 < redactor->longest && (unsigned char)held->data[held->size - 1 - size] >= ' ')
        size++;
    return size;
}

void redactor_feed(struct redactor *redactor, const char *bytes, size_t size, struct buffer *out)
{
    buffer_add(&redactor->held, bytes, size);
    buffer_add(&redactor->masked, bytes, size);
    redactor->failed |= redactor->held.failed || redactor->masked.failed;
    if (size && !redactor->failed)
        mask(redactor, redactor->held.data, redactor->held.size, redactor->masked.data);
    release(redactor, open_end_size(redactor), out);
}

static bool begins_a_pattern(const struct redactor *redactor, const char *bytes, size_t size)
{
    for (size_t i = 0; i < redactor->pattern_count; i++)
        if (size < redactor->patterns[i].text.size && memcmp(redactor->patterns[i].text.data, bytes, size) == 0)
            return true;
    return false;
}

void redactor_pause(struct redactor *redactor, struct buffer *out)
{
    size_t kept = redactor->held.size;
    while (kept && !begins_a_pattern(redactor, redactor->held.data + redactor->held.size - kept, kept))
        kept--;
    release(redactor, kept, out);
}

void redactor_cut(struct redactor *redactor, struct buffer *out)
{
    redactor_pause(redactor, out);
    if (redactor->held.size < SECRET_MIN_BYTES)
        release(redactor, 0, out);
}

void redactor_end(struct redactor *redactor, struct buffer *out)
{
    release(redactor, 0, out);
}
