#include "guest/linux/learn/known_paths.h"

#include "guest/linux/learn/learner_link.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static void *tree;
static size_t count, path_bytes;
static bool is_full;

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct known_path *)a)->path, ((const struct known_path *)b)->path);
}

struct known_path *known_path_find(const char *path)
{
    struct known_path **found = tfind(&(struct known_path){ .path = path }, &tree, by_path);
    return found ? *found : NULL;
}

struct known_path *known_path_get(const char *path)
{
    struct known_path *known = known_path_find(path);
    if (known || is_full)
        return known;
    path_bytes += strlen(path);
    if (count++ < LEARN_MAX_PATHS && path_bytes <= LEARN_MAX_PATH_BYTES &&
        (known = malloc(sizeof(*known) + strlen(path) + 1))) {
        *known = (struct known_path){ .path = memcpy(known + 1, path, strlen(path) + 1) };
        if (tsearch(known, &tree, by_path))
            return known;
    }
    free(known);
    is_full = true;
    learner_link_tell(LEARN_FULL, 0, "/");
    return NULL;
}

void known_path_tell(const char *path, enum learn_use use)
{
    struct known_path *known = known_path_get(path);
    if (!known || (known->told & 1U << use))
        return;
    known->told |= 1U << use;
    learner_link_tell(LEARN_USED, use, path);
}
