#include "workspace/guard/table.h"

#include "base/text.h"
#include "workspace/guard/fold.h"

#include <limits.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PATTERNS = 512, BUCKET_COUNT = 256, BUCKET_WILDCARD = 0 };

enum match { MATCH_NONE, MATCH_ON_THE_WAY, MATCH_WHOLE };

struct finding {
    const struct table_row *row;   /* that lists the path */
    const struct table_row *ahead; /* that the path is on the way to */
    bool is_exempt;
};

/* The patterns, chained by their first letters, so that a name is compared with only a few. */
static struct entry {
    const char *pattern;
    const struct table_row *row; /* NULL for a dependency folder */
    const struct entry *next;
} entries[MAX_PATTERNS];
static const struct entry *buckets[BUCKET_COUNT];
static pthread_once_t indexed = PTHREAD_ONCE_INIT;

static char lower(char letter)
{
    return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

/* A pattern starts with a '*', or with two letters after any dot. */
static size_t bucket_of(const char *name)
{
    bool is_hidden = name[0] == '.';
    const char *letters = name + is_hidden;
    unsigned hash = (uint8_t)lower(letters[0]) * 31U + (letters[0] ? (uint8_t)lower(letters[1]) : 0U);
    return 1 + (hash * 2 + is_hidden) % (BUCKET_COUNT - 1);
}

static void add_entry(size_t *count, const char *pattern, const struct table_row *row)
{
    if (*count == MAX_PATTERNS)
        abort();
    size_t bucket = pattern[0] == '*' ? BUCKET_WILDCARD : bucket_of(pattern);
    entries[*count] = (struct entry){ pattern, row, buckets[bucket] };
    buckets[bucket] = &entries[(*count)++];
}

static void make_index(void)
{
    size_t count = 0;
    size_t rows = 0;
    while (table_rows[rows].pattern)
        rows++;
    /* Backwards, so that the first of two rows that match is found first. */
    while (rows-- > 0)
        add_entry(&count, table_rows[rows].pattern, &table_rows[rows]);
    for (const char *const *folder = table_dependency_folders; *folder; folder++)
        add_entry(&count, *folder, NULL);
}

static size_t name_length(const char *name)
{
    size_t length = 0;
    while (name[length] && name[length] != '/')
        length++;
    return length;
}

/* Returns the end of the pattern's first name if that matches, or NULL. */
static const char *match_name(const char *pattern, const char *name, size_t length)
{
    size_t at = 0;
    for (; *pattern && *pattern != '/'; pattern++) {
        if (*pattern == '*') {
            size_t ending = name_length(pattern + 1);
            if (length - at < ending)
                return NULL;
            at = length - ending;
        } else if (at == length || lower(name[at++]) != *pattern) {
            return NULL;
        }
    }
    return at == length ? pattern : NULL;
}

/* `length` is that of the path's first name. */
static enum match match_pattern(const char *pattern, const char *path, size_t length)
{
    while ((pattern = match_name(pattern, path, length))) {
        if (!pattern[0] || !pattern[1])
            return MATCH_WHOLE;
        if (!path[length])
            return MATCH_ON_THE_WAY;
        pattern++;
        path += length + 1;
        length = name_length(path);
    }
    return MATCH_NONE;
}

static void try_bucket(size_t bucket, const char *path, size_t length, struct finding *found)
{
    for (const struct entry *entry = buckets[bucket]; entry && !found->row; entry = entry->next) {
        enum match match = match_pattern(entry->pattern, path, length);
        if (match == MATCH_WHOLE && entry->row)
            found->row = entry->row;
        else if (match == MATCH_WHOLE)
            found->is_exempt = true;
        else if (match == MATCH_ON_THE_WAY && !found->ahead)
            found->ahead = entry->row;
    }
}

static struct finding search(const char *path)
{
    struct finding found = { 0 };
    while (*path && !found.row && !found.is_exempt) {
        size_t length = name_length(path);
        try_bucket(bucket_of(path), path, length, &found);
        try_bucket(BUCKET_WILDCARD, path, length, &found);
        path += length + (path[length] == '/');
    }
    return found;
}

static struct finding search_folded(const char *path)
{
    char folded[PATH_MAX];
    fold_path(path, folded);
    return search(folded);
}

static struct finding look_up(const char *path)
{
    pthread_once(&indexed, make_index);
    for (const char *at = path; *at; at++)
        if ((uint8_t)*at >= 0x80)
            return search_folded(path);
    return search(path);
}

const struct table_row *table_find(const char *path, mode_t type)
{
    struct finding found = look_up(path);
    return found.row || !S_ISLNK(type) ? found.row : found.ahead;
}

bool table_is_exempt(const char *path)
{
    struct finding found = look_up(path);
    return found.is_exempt && !found.row;
}

/* Whether what is beneath a folder may be exempt because of where the folder is, or what it is called. */
static bool can_exempt(const char *folder)
{
    char path[PATH_MAX];
    for (const char *const *pattern = table_dependency_folders; *pattern; pattern++)
        for (const char *rest = strchr(*pattern, '/'); rest; rest = strchr(rest + 1, '/'))
            if (!text_print(path, sizeof(path), "%s%s", folder, rest) || table_is_exempt(path))
                return true;
    return table_is_exempt(folder);
}

bool table_move_matters(const char *from, const char *to)
{
    struct finding found = look_up(to);
    return found.row || found.ahead || (!found.is_exempt && can_exempt(from));
}
