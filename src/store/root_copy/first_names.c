#include "store/root_copy/first_names.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

struct named_file {
    dev_t device;
    ino_t inode;
    char path[];
};

static int compare_files(const void *first, const void *second)
{
    const struct named_file *a = first;
    const struct named_file *b = second;
    if (a->device != b->device)
        return a->device < b->device ? -1 : 1;
    return (a->inode > b->inode) - (a->inode < b->inode);
}

const char *first_names_note(struct first_names *names, const struct stat *status, const char *path)
{
    struct named_file *file = malloc(sizeof(*file) + strlen(path) + 1);
    if (!file)
        return NULL;
    file->device = status->st_dev;
    file->inode = status->st_ino;
    stpcpy(file->path, path);
    struct named_file **found = tsearch(file, &names->tree, compare_files);
    if (found && *found == file)
        return NULL;
    free(file);
    return found ? (*found)->path : NULL;
}
