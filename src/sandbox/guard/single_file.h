/* The keeper's part in a single file that is granted for writing: see guest/linux/broker/single_file.h. */
#pragma once

#include "plan/view.h"

/* Whether the entry is such a file, and can be held by its name. */
bool single_file_is_root(const struct view *view, const struct entry *entry);
/* For the keeper alone. -1 with errno set. */
int single_file_open_folder(const struct entry *entry);
/* Opens the regular file that has the entry's name on the host now, following no link. `flags` and `mode` are the
 * guest's, and not trusted. -1 with errno set. */
int single_file_open(const struct entry *entry, uint32_t flags, uint32_t mode);
