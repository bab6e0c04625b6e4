/* How much of its file system a tree takes. */
#pragma once

#include <stdint.h>

struct tree_size {
    uint64_t bytes, inodes;
};

/* Follows no link, and leaves out what it cannot read. The names of one file share its bytes. */
struct tree_size tree_size_of(const char *folder);
