/* Copies the text of a tool's settings without the values that look like secrets, and keeps its layout and comments. */
#pragma once

#include "plan/secrets/secret_list.h"

/* `name` is the file's, and tells its format. One of `secrets` becomes its placeholder. Returns how many values were
 * emptied. */
size_t settings_text_copy(const struct secret_list *secrets, const char *name, const char *text, struct buffer *out);
