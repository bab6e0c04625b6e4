#include "plan/host_lookup.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"

#include <fcntl.h>
#include <string.h>

/* Not an argument, since nearly every function of a plan resolves some path. */
static _Thread_local struct host_lookups *current;

void host_lookup_begin(struct host_lookups *lookups)
{
    current = lookups;
    lookups->ignores_failures = false;
    lookups->cause = 0;
    lookups->folders_seen = 0;
}

int host_lookup_end(cordon_error *error)
{
    const struct host_lookups *lookups = take_pointer(&current);
    errno = lookups->cause;
    return lookups->cause ? fail_errno(error, "tell what to hide or protect at '%s'", lookups->path) : 0;
}

/* What is closed to the caller is closed to its sandbox. */
static bool is_about_the_file(int cause)
{
    static const int causes[] = { ENOENT, ENOTDIR, EACCES, EPERM, ELOOP, ENAMETOOLONG, EISDIR, EINVAL, EFBIG, ENXIO };
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (cause == causes[i])
            return true;
    return false;
}

int host_lookup_failed(const char *path, int cause)
{
    if (cause && current && !current->ignores_failures && !current->cause && !is_about_the_file(cause)) {
        current->cause = cause;
        text_print(current->path, sizeof(current->path), "%s", path);
    }
    return errno = cause;
}

static int note_result(int status, const char *path)
{
    if (status < 0)
        host_lookup_failed(path, errno);
    return status;
}

int host_lookup_status(const char *path, struct stat *status)
{
    for (size_t i = 0; current && i < current->folders_seen && i < HOST_LOOKUP_CACHED_FOLDERS; i++) {
        if (strcmp(current->folders[i].path, path) == 0) {
            *status = current->folders[i].status;
            return 0;
        }
    }
    if (note_result(lstat(path, status), path) < 0)
        return -1;
    if (current && S_ISDIR(status->st_mode) && strlen(path) < HOST_LOOKUP_CACHED_PATH_SIZE) {
        size_t oldest = current->folders_seen++ % HOST_LOOKUP_CACHED_FOLDERS;
        memcpy(current->folders[oldest].path, path, strlen(path) + 1);
        current->folders[oldest].status = *status;
    }
    return 0;
}

int host_lookup_access(const char *path, int mode)
{
    return note_result(access(path, mode), path);
}

int host_lookup_line(const char *path, char *out, size_t capacity)
{
    /* A FIFO that a sandbox left there has nothing to read. */
    int status = file_read_line(AT_FDCWD, path, out, capacity);
    return status < 0 && errno == EAGAIN ? status : note_result(status, path);
}

int host_lookup_text(const char *path, size_t max_bytes, struct buffer *out)
{
    return note_result(file_read(AT_FDCWD, path, max_bytes, out), path);
}

DIR *host_lookup_listing(const char *path)
{
    DIR *listing = listing_open(AT_FDCWD, path);
    note_result(listing ? 0 : -1, path);
    return listing;
}

struct dirent *host_lookup_next(DIR *listing, const char *path)
{
    errno = 0;
    struct dirent *entry = listing_next(listing);
    note_result(entry ? 0 : -1, path);
    return entry;
}
