/* As much of TOML as is needed to find the strings and switches in cargo's settings. */
#pragma once

#include "base/buffer.h"

enum { TOML_MAX_DEPTH = 32, TOML_MAX_KEY_BYTES = 1024 };

/* Joins the parts of a key, which may themselves hold dots. No part holds it. */
#define TOML_SEPARATOR "\x1f"

/* `value` is a string's contents, or else the text of a number, date or switch. Arrays are passed over. */
typedef void toml_visitor(void *context, const char *key, const char *value);

/* Returns 0, or the number of the line at which `text` stops being TOML. */
size_t toml_parse(const char *text, size_t size, toml_visitor *visit, void *context);
/* Appends `length` bytes as a quoted string. */
void toml_add_string(struct buffer *out, const char *text, size_t length);
