#include "base/list.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 8 };

void *array_append(void *items_address, size_t *count, size_t element_size)
{
    char *items = *(void **)items_address;
    size_t used = *count;
    if (!items || (used >= FIRST_CAPACITY && (used & (used - 1)) == 0)) {
        size_t capacity = used < FIRST_CAPACITY ? FIRST_CAPACITY : 2 * used;
        if (capacity >= SIZE_MAX / element_size)
            return NULL;
        /* One spare element leaves room for a terminator. */
        items = realloc(items, (capacity + 1) * element_size);
        if (!items)
            return NULL;
        *(void **)items_address = items;
    }
    *count = used + 1;
    return memset(items + used * element_size, 0, 2 * element_size);
}

void strings_adopt(struct strings *list, char *text)
{
    char **slot = text ? array_append(&list->items, &list->count, sizeof(char *)) : NULL;
    if (slot) {
        *slot = text;
        return;
    }
    free(text);
    list->failed = true;
}

void strings_add(struct strings *list, const char *text)
{
    strings_adopt(list, strdup(text));
}

void strings_add_format(struct strings *list, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    strings_adopt(list, length < 0 ? NULL : text);
}

void strings_add_all(struct strings *list, const struct strings *more)
{
    for (size_t i = 0; i < more->count; i++)
        strings_add(list, more->items[i]);
    list->failed |= more->failed;
}

bool strings_contain(const struct strings *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void strings_sort(struct strings *list)
{
    if (list->count)
        qsort(list->items, list->count, sizeof(*list->items), compare_texts);
}

void strings_free(struct strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strings){ 0 };
}

static char **find_assignment(const struct strings *list, const char *name, size_t length)
{
    for (size_t i = 0; i < list->count; i++)
        if (strncmp(list->items[i], name, length) == 0 && list->items[i][length] == '=')
            return &list->items[i];
    return NULL;
}

void strings_assign(struct strings *list, const char *assignment)
{
    char **slot = find_assignment(list, assignment, strcspn(assignment, "="));
    char *copy = strdup(assignment);
    if (!slot || !copy) {
        strings_adopt(list, copy);
        return;
    }
    free(*slot);
    *slot = copy;
}

const char *strings_value(const struct strings *list, const char *name)
{
    size_t length = strlen(name);
    char **slot = find_assignment(list, name, length);
    return slot ? *slot + length + 1 : NULL;
}
