/* Finds the work trees that a file lies in, and their git folders. A command may have written the pointers between
 * them, so these lead only to folders that it could change itself, and through no link. */
#pragma once

#include "workspace/history/objects.h"
#include "workspace/step/origin.h"

struct work_tree {
    const char *path; /* the file's, from the top of this work tree; NULL if it lies elsewhere */
    int git_folder;   /* the one that all its work trees share; -1 if it cannot be found */
};

struct work_trees {
    struct work_tree items[OBJECTS_MAX_FOLDERS]; /* the innermost first */
    size_t count;
    const struct work_tree *top; /* the workspace's, which is among them; or NULL */
};

/* Opens the folder at an absolute path in one of the roots, for reading. -1 with errno set. */
int work_trees_open_folder(const struct recording_origin *origin, const char *path);
/* Fills a zeroed list, which points into `path`. */
void work_trees_find(const struct recording_origin *origin, const char *path, struct work_trees *trees);
void work_trees_close(struct work_trees *trees);
bool work_trees_is_in_root(const struct recording_origin *origin, const char *path);
