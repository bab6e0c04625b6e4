/* Reads one folder of several layers as an overlay would merge it, but for keeping whiteouts and opaque folders in
 * sight: they still count against whatever lies beneath the stack. No link is followed. These return -1 with errno set.
 */
#pragma once

#include "store/snapshot/snapshot.h"

#include <sys/stat.h>

enum { LAYER_MAX_DEPTH = 1024, STACK_MAX_FOLDERS = PART_MAX_LAYERS + 1 };

/* Zeroed has no layer, and so no entry. */
struct layer_stack {
    int folders[STACK_MAX_FOLDERS]; /* newest first */
    size_t count;
    bool is_opaque; /* it hides what lies beneath */
    /* It is one ordinary folder. A sandbox can make there what looks like a whiteout or a mark, and is none. */
    bool is_plain;
};

struct stack_entry {
    char *name;
    mode_t type;  /* as in st_mode; S_IFCHR is a whiteout */
    size_t layer; /* the newest that has the name */
};

/* Sorted by name. Sockets and devices are left out. */
struct stack_listing {
    struct stack_entry *entries;
    size_t count;
};

/* Takes the folder, which goes beneath the others, or fails if it is -1. */
int layer_stack_add(struct layer_stack *stack, int folder);
/* Adds the trees of these layers, which are oldest first. */
int layer_stack_add_layers(struct layer_stack *stack, int layers, const struct snapshot_layer *list, size_t count);
void layer_stack_close(struct layer_stack *stack);

int layer_stack_list(const struct layer_stack *stack, struct stack_listing *listing);
void stack_listing_free(struct stack_listing *listing);

/* Opens the folder `name` into a zeroed `inner`, which stays empty if the stack has no folder of that name. */
int layer_stack_enter(const struct layer_stack *stack, const char *name, struct layer_stack *inner);
/* Finds what an overlay would show at a relative path, and returns the folder that has it under its last name. */
int layer_stack_locate(const struct layer_stack *stack, const char *path, struct stat *status);
