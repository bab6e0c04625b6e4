/* Looks at the host's files while a plan is made.
 *
 * What is absent needs no hiding, so a look-up that fails must not pass for one that found nothing. These behave like
 * the calls that they stand for. They also remember a failure that says nothing of the file, such as a lack of memory
 * or descriptors or a faulty disk, and the plan is then refused. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <dirent.h>
#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

enum { HOST_LOOKUP_CACHED_FOLDERS = 32, HOST_LOOKUP_CACHED_PATH_SIZE = 112 };

struct host_lookups {
    bool ignores_failures; /* for look-ups that can only add to a grant */
    int cause;             /* the first such errno, or 0 */
    char path[PATH_MAX];

    /* Nearly every path leads through the same few folders. */
    struct {
        char path[HOST_LOOKUP_CACHED_PATH_SIZE];
        struct stat status;
    } folders[HOST_LOOKUP_CACHED_FOLDERS];
    size_t folders_seen;
};

/* In between, this thread's look-ups use `lookups`. */
void host_lookup_begin(struct host_lookups *lookups);
int host_lookup_end(cordon_error *error);

/* For a failure of the caller's own. Returns `cause`. */
int host_lookup_failed(const char *path, int cause);

int host_lookup_status(const char *path, struct stat *status); /* lstat */
int host_lookup_access(const char *path, int mode);
int host_lookup_line(const char *path, char *out, size_t capacity);
int host_lookup_text(const char *path, size_t max_bytes, struct buffer *out);
DIR *host_lookup_listing(const char *path);
struct dirent *host_lookup_next(DIR *listing, const char *path);
