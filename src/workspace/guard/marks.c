#include "workspace/guard/marks.h"

#include "base/list.h"
#include "workspace/guard/fold.h"

#include <stdlib.h>
#include <string.h>

enum { BUCKET_COUNT = 4096, MAX_MARKS = 1 << 16, MAX_BYTES = 16 << 20 };

uint32_t marks_hash(uint32_t hash, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = hash * 33 + (uint8_t)bytes[i];
    return hash;
}

static size_t size_of(const char *path, const char *key, const char *alias)
{
    return strlen(path) + strlen(key) + strlen(alias) + 3;
}

static const char *alias_of(enum mark_kind kind, const char *text)
{
    return kind == MARK_ALIAS ? text : "";
}

bool marks_add(struct marks *marks, enum mark_kind kind, const char *path, const char *text)
{
    char key[PATH_MAX];
    const char *alias = alias_of(kind, text);
    fold_path(path, key);
    if (!marks->buckets && !(marks->buckets = calloc(BUCKET_COUNT, sizeof(*marks->buckets))))
        return false;
    uint32_t hash = marks_hash(0, key, strlen(key));
    uint32_t *bucket = &marks->buckets[hash % BUCKET_COUNT];
    for (uint32_t number = *bucket; number; number = marks->items[number - 1].next) {
        const struct mark *mark = &marks->items[number - 1];
        if (mark->kind == kind && strcmp(mark->key, key) == 0 && strcmp(alias_of(kind, mark->text), alias) == 0)
            return true;
    }
    size_t size = size_of(path, key, alias);
    char *bytes = marks->count < MAX_MARKS && marks->size_bytes + size <= MAX_BYTES ? malloc(size) : NULL;
    struct mark *mark = bytes ? array_append(&marks->items, &marks->count, sizeof(*mark)) : NULL;
    if (!mark) {
        free(bytes);
        return false;
    }
    char *own_key = stpcpy(bytes, path) + 1;
    char *own_alias = stpcpy(own_key, key) + 1;
    stpcpy(own_alias, alias);
    *mark = (struct mark){ kind, bytes, own_key, kind == MARK_ALIAS ? own_alias : text, hash, *bucket };
    *bucket = (uint32_t)marks->count;
    marks->size_bytes += size;
    return true;
}

void marks_truncate(struct marks *marks, size_t count)
{
    while (marks->count > count) {
        struct mark *mark = &marks->items[--marks->count];
        marks->buckets[mark->hash % BUCKET_COUNT] = mark->next;
        marks->size_bytes -= size_of(mark->path, mark->key, alias_of(mark->kind, mark->text));
        free(mark->path);
    }
}

void marks_free(struct marks *marks)
{
    marks_truncate(marks, 0);
    free(marks->items);
    free(marks->buckets);
}

const struct mark *marks_next(const struct marks *marks, struct marks_cursor *cursor)
{
    while (marks->count) {
        while (cursor->next) {
            const struct mark *mark = &marks->items[cursor->next - 1];
            cursor->next = mark->next;
            if (mark->hash == cursor->hash && strncmp(mark->key, cursor->key, cursor->length) == 0 &&
                !mark->key[cursor->length])
                return mark;
        }
        const char *rest = cursor->key + cursor->length;
        if (!*rest)
            break;
        size_t size = 1 + strcspn(rest + 1, "/");
        cursor->hash = marks_hash(cursor->hash, rest, size);
        cursor->length += size;
        cursor->next = marks->buckets[cursor->hash % BUCKET_COUNT];
    }
    return NULL;
}

unsigned marks_on(const struct marks *marks, const char *path)
{
    char key[PATH_MAX];
    unsigned kinds = 0;
    if (!marks->count)
        return 0;
    fold_path(path, key);
    struct marks_cursor cursor = { .key = key };
    for (const struct mark *mark; (mark = marks_next(marks, &cursor));)
        if (!key[cursor.length])
            kinds |= 1U << mark->kind;
    return kinds;
}
