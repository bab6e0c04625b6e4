/* The paths that are guarded because something leads to them: a repository's settings, a pointer or a link. A set that
 * only grows, but for what a preview takes back. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum mark_kind {
    MARK_ABOVE,      /* a folder that is moved here may bring a marked path with it */
    MARK_WAY,        /* a link here would send git elsewhere */
    MARK_CONFIG,     /* git includes it */
    MARK_FILE,       /* the path alone */
    MARK_TREE,       /* and all beneath it */
    MARK_HOOKS,      /* the same, less the samples */
    MARK_CHILDREN,   /* the files directly in it */
    MARK_HOOK_NAMES, /* those of them that git takes for hooks */
    MARK_ALIAS,      /* a link makes it the folder `text`, which the table knows */
};

struct mark {
    enum mark_kind kind;
    char *path;
    const char *key;  /* the path, folded */
    const char *text; /* the reason, or an alias's path from the workspace */
    uint32_t hash;
    uint32_t next; /* in its bucket, counted from 1 */
};

/* Zeroed is empty. */
struct marks {
    struct mark *items; /* the oldest first */
    size_t count;
    size_t size_bytes;
    uint32_t *buckets;
};

/* `text` is copied only for an alias. False at the limits, and when out of memory. */
bool marks_add(struct marks *marks, enum mark_kind kind, const char *path, const char *text);
/* Leaves the first `count`. */
void marks_truncate(struct marks *marks, size_t count);
void marks_free(struct marks *marks);

/* Goes through the marks on a folded path and on the folders above it, from the top. Set `key` and zero the rest. */
struct marks_cursor {
    const char *key;
    size_t length; /* of the start of `key` that the last mark is on */
    uint32_t hash;
    uint32_t next;
};
/* NULL at the end. The mark lasts until the set is changed. */
const struct mark *marks_next(const struct marks *marks, struct marks_cursor *cursor);
/* A bit for each kind of mark that the path itself has. */
unsigned marks_on(const struct marks *marks, const char *path);

/* Continues a hash, which starts at 0. */
uint32_t marks_hash(uint32_t hash, const char *bytes, size_t size);
