/* What every report needs beyond Jansson itself. */
#pragma once

#include "base/list.h"

#include <jansson.h>

enum { SCHEMA_VERSION = 1 };

#define AUTO_JSON __attribute__((cleanup(json_decrefp)))

/* A JSON string from any bytes. One that is not UTF-8 becomes U+FFFD, "x" and two capital hexadecimal digits, as do
 * those of a U+FFFD that would be mistaken for that. So two names never look alike. NULL gives null. */
json_t *json_text(const char *text);
/* The bytes from which json_text made `text`. Allocates; NULL when out of memory. */
char *json_text_decode(const char *text);
/* For contents, which name nothing: each byte that is not UTF-8 becomes U+FFFD alone. */
json_t *json_text_sized(const char *bytes, size_t size);
json_t *json_texts(const struct strings *list);
json_t *json_timestamp(int64_t wall_ms);
/* A top-level object, holding its schema_version. */
json_t *json_report(void);
/* NULL unless the member is a string. */
const char *json_member_text(const json_t *object, const char *name);
/* The first object in `array` whose member `name` is `text`, or NULL. */
json_t *json_find_by_member(const json_t *array, const char *name, const char *text);
/* Takes `value`, which may be NULL after a failure to build it, and returns it as allocated compact text. */
char *json_finish(json_t *value, cordon_error *error);
