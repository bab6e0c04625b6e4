#include "workspace/journal/hard_links.h"

#include "base/scope.h"

#include <fcntl.h>
#include <search.h>
#include <string.h>

struct first_copy {
    dev_t device; /* of its source */
    ino_t inode;
    int top;
    char path[];
};

static int compare_sources(const void *left, const void *right)
{
    const struct first_copy *a = left;
    const struct first_copy *b = right;
    if (a->device != b->device)
        return a->device < b->device ? -1 : 1;
    return (a->inode > b->inode) - (a->inode < b->inode);
}

bool hard_links_reuse(struct hard_links *links, const struct stat *source, int top, const char *path,
                      const struct location *to)
{
    size_t path_size = strlen(path) + 1;
    struct first_copy *copy = source->st_nlink > 1 ? malloc(sizeof(*copy) + path_size) : NULL;
    if (!copy)
        return false;
    *copy = (struct first_copy){ source->st_dev, source->st_ino, top };
    memcpy(copy->path, path, path_size);
    struct first_copy **first = tsearch(copy, &links->tree, compare_sources);
    if (first && *first == copy)
        return false;
    free(copy);
    AUTO_LOCATION from = NO_LOCATION;
    return first && locate((*first)->top, (*first)->path, LOCATE_BENEATH, &from) == 0 &&
           linkat(from.dir, from.name, to->dir, to->name, 0) == 0;
}

void hard_links_free(struct hard_links *links)
{
    tdestroy(take_pointer(&links->tree), free);
}
