/* Values that are one word of a few, and names. Every list of words ends with NULL. */
#pragma once

#include "base/buffer.h"
#include "base/text.h"

enum { NAME_MAX_LENGTH = 63 };

/* Returns the word's index, ignoring letter case and surrounding spaces. */
int parse_choice(const char *text, const char *const *choices, cordon_error *error);
/* true, yes, on or 1; false, no, off or 0. */
int parse_switch(const char *text, bool *on, cordon_error *error);
/* Safe as a file name, an argument and a part of a URL. */
int check_name(const char *text, cordon_error *error);
/* Whether the first `length` bytes are a name that a shell takes for a variable's. */
bool is_identifier(const char *text, size_t length);

bool words_contain(const char *const *words, const char *text);
void words_join(const char *const *words, const char *separator, struct buffer *out);
/* Appends `text` as one word of a POSIX shell, in quotes if it needs them. */
void words_quote(const char *text, struct buffer *out);
void words_offer(const char *const *words, struct nearest *nearest);

/* "unknown WHAT 'typed'", and what was probably meant. Returns the negated CORDON_ERROR_INVALID. */
int fail_unknown(cordon_error *error, const char *what, const struct nearest *nearest);
