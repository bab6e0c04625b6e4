/* Questions about a message's headers, which are pairs of a name and a value. Letter case does not matter. */
#pragma once

#include "base/list.h"

/* Some of these take time in proportion to the count, and are asked for each header. */
enum { HTTP_FIELDS_MAX = 256 };

/* Whether the text is what HTTP calls a token, as a method and a header's name must be. */
bool http_fields_is_token(const char *text);
/* Returns how many have that name. `value` is the first one's, or NULL. */
size_t http_fields_find(const struct strings *fields, const char *name, const char **value);
/* Whether one of that name has `word` in its comma-separated list. */
bool http_fields_list_has(const struct strings *fields, const char *name, const char *word);
/* Whether a header concerns one connection alone, by its nature or because Connection lists it. */
bool http_fields_is_hop_by_hop(const struct strings *fields, const char *name);
