/* What the guest remembers of each path, so that nothing is asked, told or read twice. */
#pragma once

#include "protocol/learn.h"

struct known_path {
    const char *path;
    bool is_asked;   /* once only, so that a copy which the command removes stays removed */
    bool is_listed;  /* a folder whose entries have been fetched */
    bool is_scanned; /* for the names of variables */
    bool is_empty;   /* the copy has the size of the host's file, and not yet its contents */
    bool is_refused; /* it will never have them */
    ino_t copy;      /* the inode that stands for the host's file or folder, or 0 */
    unsigned told;   /* a bit for each enum learn_use */
};

/* NULL if the path is new. */
struct known_path *known_path_find(const char *path);
/* Adds it if it is new. NULL when there is no room. */
struct known_path *known_path_get(const char *path);
void known_path_tell(const char *path, enum learn_use use);
