/* A file that is named before a command runs and written after it. No link is followed to its folder and the file is
 * replaced, so that a link which the command plants cannot send the report elsewhere. Pipes and /dev/fd paths work. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

/* Zeroed is closed. */
struct report_file {
    char *path;
    int fd; /* of a stream, or -1 */
    bool is_stream;
};

/* `path` is absolute, and its folder's links are resolved. Fails now for a place that could not be written later.
 * Leaves an older file as it is. */
int report_file_open(struct report_file *file, const char *path, cordon_error *error);
/* Adds a newline. */
int report_file_write(struct report_file *file, const char *text, cordon_error *error);
void report_file_close(struct report_file *file);
