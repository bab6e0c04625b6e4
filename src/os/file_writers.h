/* Whether any program has a file open for writing, or locked. If the file were replaced, such a program would go on
 * writing to one that no longer has a name. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Every file that is open for writing, listed at most once, for the files that the kernel cannot be asked about one by
 * one. Zeroed is "not listed yet". */
struct file_writers {
    struct open_file *files;
    size_t count;
    bool listed;
};

#define AUTO_FILE_WRITERS __attribute__((cleanup(file_writers_free))) struct file_writers

/* False for anything but a regular file. No link is followed. */
bool file_writers_or_locks_exist(struct file_writers *writers, int dir, const char *name);
void file_writers_free(struct file_writers *writers);
