/* Small operations on text. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Two NULLs are equal. */
bool text_equal(const char *a, const char *b);
/* What follows `prefix` in `text`, or NULL if `text` starts otherwise. */
const char *text_after(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* Allocates; NULL when out of memory. */
char *text_format(const char *format, ...) PRINTF_LIKE(1, 2);
/* False, with errno ENAMETOOLONG, if the text had to be cut. */
bool text_print(char *out, size_t capacity, const char *format, ...) PRINTF_LIKE(3, 4);

/* The length of the well-formed UTF-8 character at `bytes`, or 0. */
size_t text_utf8_length(const char *bytes, size_t size);
/* A copy that is safe on one line of a terminal or log: control characters and stray bytes become \xNN. Allocates. */
char *text_printable(const char *text);

/* For where stdio may not be used. Returns the digits, which end `out`. */
enum { DECIMAL_SIZE = 21 };
const char *text_decimal(uint64_t number, char out[DECIMAL_SIZE]);

/* Writes 2 * size digits and a NUL. */
void text_hex(const void *bytes, size_t size, char *out);
/* Fills `out` with capacity - 1 unpredictable hexadecimal digits (at most 128). */
int text_random(char *out, size_t capacity, cordon_error *error);

/* Finds the valid name that a mistyped one most likely meant: offer each, then read `best`, which may stay NULL. */
struct nearest {
    const char *typed;
    const char *best;
    size_t distance;
};
void nearest_offer(struct nearest *nearest, const char *candidate);
