/* The first name under which each file with several has been met, so that a copy can link the others to it. */
#pragma once

#include <sys/stat.h>

/* Zeroed is empty. It lasts as long as the process. */
struct first_names {
    void *tree;
};

/* The file's first name; or NULL, and then `path` is that from now on. */
const char *first_names_note(struct first_names *names, const struct stat *status, const char *path);
