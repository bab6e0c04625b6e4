/* Finds what the host has now at each entry of a model, and so where each file is. An undo of a later step, or of a
 * part of this one, leaves files with other inodes and folders back in their first places. */
#pragma once

#include "workspace/undo/model.h"

/* Sets `host` and `present` in each entry, and `present` in each file. */
int presence_find(struct model *model, cordon_error *error);

/* Whether the type, the mode, and for a file with contents the size and the time are the same. */
bool presence_is_alike(const struct file_state *logged, const struct file_state *host);
