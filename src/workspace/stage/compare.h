/* Has git compare the contents of changed files. It sees only numbered copies in a folder of their own, so no name,
 * attribute or config from the workspace or the stage can steer it. */
#pragma once

#include "workspace/journal/change_files.h"

#include <stdio.h>

enum { COMPARE_MAX_FILE_BYTES = 256 << 20 };

/* Where the two sides of the changes are. All of it is borrowed. */
struct diff_source {
    const struct change_root *roots; /* the old side is the host's, and the new one staged; unless there is `locate` */
    int (*locate)(void *owner, const struct change *change, bool is_new, struct location *at);
    void (*on_compared)(void *owner); /* or NULL: the files are no longer needed, and the first write may block */
    void *owner;
    const char *workspace; /* in which git is not looked for */
    int dir;               /* a private folder, for the copies */
    bool is_exclusive;     /* no other diff uses that folder meanwhile */
};

/* One section of a patch. A mode of 0 is a side that does not exist. With neither side, it is a folder that has moved,
 * or an empty one that is in the way of a file. */
struct file_pair {
    const struct change *change;
    mode_t old_mode, new_mode;
    bool opaque; /* too large, or unreadable: its contents were not compared */
};

struct file_pairs {
    struct file_pair *items;
    size_t count;
};

/* Lists the files and links that a patch can hold. */
int compare_list_pairs(const struct changes *changes, struct file_pairs *pairs, cordon_error *error);
/* Gives git's output, in which each pair that differs is named by its index; NULL in `output` if none needed it. */
int compare_pairs(const struct diff_source *source, struct file_pairs *pairs, FILE **output, cordon_error *error);
