/* Looking at the host's files while a plan is made.
 *
 * What is absent needs no hiding, so a look that fails must not pass for one that found nothing. These behave like the
 * calls that they stand for. They also remember a failure that says nothing of the file, such as a lack of memory or
 * descriptors or a faulty disk, and the plan is then refused. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <dirent.h>
#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

enum { LOOK_KEPT_FOLDERS = 32, LOOK_KEPT_PATH_SIZE = 112 };

struct looks {
    bool forgiving; /* for looks that can only add to a grant */
    int cause;      /* the first such errno, or 0 */
    char path[PATH_MAX];

    /* Nearly every path leads through the same few folders. */
    struct {
        char path[LOOK_KEPT_PATH_SIZE];
        struct stat status;
    } folders[LOOK_KEPT_FOLDERS];
    size_t folders_seen;
};

/* In between, this thread's looks go into `looks`. */
void look_begin(struct looks *looks);
int look_end(cordon_error *error);

/* For a failure of the caller's own. Returns `cause`. */
int look_failed(const char *path, int cause);

int look_status(const char *path, struct stat *status); /* lstat */
int look_access(const char *path, int mode);
int look_line(const char *path, char *out, size_t capacity);
int look_text(const char *path, size_t max_bytes, struct buffer *out);
DIR *look_listing(const char *path);
struct dirent *look_next(DIR *listing, const char *path);
