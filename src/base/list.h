/* Growing arrays, and the list of strings built on them. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

/* Appends one zeroed element to the array whose pointer is at `items_address`, and returns it; NULL when out of memory.
 * The capacity follows from the count, so grow the array by this function alone. */
void *array_append(void *items_address, size_t *count, size_t element_size);

/* Owns its strings. Zeroed is empty; otherwise `items` ends with NULL, as argv does. Running out of memory sets
 * `failed` and is ignored from then on, so that a run of additions needs one check. */
struct strings {
    char **items;
    size_t count;
    bool failed;
};

void strings_add(struct strings *list, const char *text);
void strings_add_format(struct strings *list, const char *format, ...) PRINTF_LIKE(2, 3);
/* Takes an allocated string; NULL counts as out of memory. */
void strings_adopt(struct strings *list, char *text);
void strings_add_all(struct strings *list, const struct strings *more);
bool strings_contain(const struct strings *list, const char *text);
void strings_sort(struct strings *list);
void strings_free(struct strings *list);

/* For lists of NAME=VALUE. */
void strings_assign(struct strings *list, const char *assignment);
const char *strings_value(const struct strings *list, const char *name);
