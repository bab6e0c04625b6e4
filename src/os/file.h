/* Whole-file and whole-tree operations. These return -1 with errno set; the caller knows the context for a message. */
#pragma once

#include "base/buffer.h"
#include "base/escape_filter.h"

#include <dirent.h>
#include <sys/types.h>

int write_all(int fd, const void *bytes, size_t size);
/* As write_all, through the filter if `fd` is a terminal. */
int write_all_filtered(struct escape_filter *filter, int fd, const char *bytes, size_t size);
/* Appends all that is left in `fd`; EFBIG beyond `max_bytes`. */
int read_all(int fd, size_t max_bytes, struct buffer *out);

struct read_bounds {
    uint64_t timeout_ms; /* for the whole */
    size_t max_bytes;    /* of `out` */
    bool keeps_tail;     /* beyond max_bytes the start is dropped, where it would otherwise be EFBIG */
    int cancel;          /* ECANCELED once this descriptor is readable; 0 for none */
};
/* Appends all that comes from a pipe or socket, such as a child's output, until its end; ETIMEDOUT if that is late. */
int read_until_end(int fd, const struct read_bounds *bounds, struct buffer *out);

int set_nonblocking(int fd);

/* Appends a regular file. Anything else is EINVAL (EISDIR for a folder), so that a FIFO cannot make it hang. */
int file_read(int dir, const char *path, size_t max_bytes, struct buffer *out);
/* For one-line files of /proc and /sys. Allocates nothing, and drops the final newline. */
int file_read_line(int dir, const char *path, char *out, size_t capacity);
/* Writes into an existing file with one call. Allocates nothing. */
int file_write_text(int dir, const char *path, const char *text);
/* Creates or replaces a file, so that a reader or a crash sees the old contents or the new. */
int file_replace(int dir, const char *path, const void *bytes, size_t size, mode_t mode);

int make_folders(const char *path, mode_t mode);
/* Does not follow a link in the last name. */
DIR *listing_open(int dir, const char *path);
/* The next entry other than "." and "..", or NULL. */
struct dirent *listing_next(DIR *listing);
/* Removes a tree of any modes and depth (512 where folders cannot be moved), following no link. A missing one is
 * success. */
int remove_tree(int dir, const char *path);
/* The same for a tree that killed processes may still be writing into: tries again until the timeout. */
int remove_busy_tree(const char *path, uint64_t timeout_ms);
