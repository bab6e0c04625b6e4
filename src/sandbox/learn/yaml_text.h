/* Writes any bytes into YAML so that they stay text: they end no string, comment or line, and do nothing to the
 * terminal that shows the file. */
#pragma once

#include "base/buffer.h"

/* YAML has only Unicode, so a string cannot hold a name that is not UTF-8. */
bool yaml_text_can_hold(const char *text);
void yaml_text_add_string(struct buffer *out, const char *text);
/* Lines that start with `indent` spaces and "# ". A text of more than a few lines is cut short. */
void yaml_text_add_comment(struct buffer *out, int indent, const char *text);
