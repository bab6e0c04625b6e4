/* Reading the deeply nested JSON of engines and clusters, in which any member may be missing. */
#pragma once

#include "base/json.h"

/* object["a"]["b"] for the path "a.b"; NULL where there is none. */
json_t *json_at(const json_t *object, const char *path);
/* NULL unless it is a string. */
const char *json_text_at(const json_t *object, const char *path);
/* 0 unless it is an integer. */
json_int_t json_number_at(const json_t *object, const char *path);
bool json_list_has(const json_t *list, const char *text);
