/* Has git compare the contents of changed files. It sees only numbered copies in a folder of their own, so no name,
 * attribute or config from the workspace or the stage can steer it. */
#pragma once

#include "workspace/stage/handle.h"

#include <stdio.h>

enum { COMPARE_MAX_FILE_BYTES = 256 << 20 };

/* One section of a patch. A mode of 0 is a side that does not exist. With neither side, it is an empty folder that
 * is in the way of a file. */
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
int compare_pairs(const struct stage *stage, struct file_pairs *pairs, FILE **output, cordon_error *error);
