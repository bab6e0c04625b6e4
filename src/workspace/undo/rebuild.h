/* Gives one file what it had at first. These return -1 with errno set. */
#pragma once

#include "workspace/undo/model.h"

/* Makes it at a free name. A folder is left empty and open to its owner, for rebuild_in_place to finish. */
int rebuild_file(const struct model *model, const struct model_file *file, const struct location *at);
/* Gives the file that is there what its `needs_` say. */
int rebuild_in_place(const struct model *model, const struct model_file *file, const struct location *at);
/* Follows no link, and sets no setuid bit. */
int rebuild_mode(const struct location *at, mode_t mode);
