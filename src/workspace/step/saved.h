/* The old versions of files in a step's folder, each under the log's number for it.
 *
 * One is a file of the same type, with the old contents or link text, times, owner and extended attributes: the very
 * file where that was being removed, and otherwise a copy, which is never setuid. A socket or a device is not kept. A
 * folder is kept, empty, only if it has extended attributes or another owner or group than the user's own; otherwise
 * the log has all there is to know. These return -1 with errno set. */
#pragma once

#include "base/text.h"
#include "os/locate.h"

#include <sys/stat.h>

struct saved_name {
    char text[DECIMAL_SIZE];
};
/* In the step's folder. */
struct saved_name saved_name(uint32_t number);

/* Opens a regular file or a folder of the user's for reading, whatever its mode: that lets the owner read it for as
 * long as it takes. */
int saved_open_unreadable(int dir, const char *name);

/* Whether the file needs keeping at all. */
bool saved_is_needed(const struct location *file, const struct stat *status);
/* Gives the file another name. That fails across file systems, and for some files of other users. */
int saved_link(int step_dir, uint32_t number, const struct location *file);
/* `status` is that of the file. ESTALE if another has taken its name. */
int saved_copy(int step_dir, uint32_t number, const struct location *file, const struct stat *status);
void saved_drop(int step_dir, uint32_t number);
