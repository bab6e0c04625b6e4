#include "plan/host_lookup.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"

#include <fcntl.h>
#include <string.h>

/* Not an argument, since nearly every function of a plan resolves some path. */
static _Thread_local struct looks *current;

void look_begin(struct looks *looks)
{
    current = looks;
    looks->forgiving = false;
    looks->cause = 0;
    looks->folders_seen = 0;
}

int look_end(cordon_error *error)
{
    const struct looks *looks = take_pointer(&current);
    errno = looks->cause;
    return looks->cause ? fail_errno(error, "tell what to hide or protect at '%s'", looks->path) : 0;
}

/* What is closed to the caller is closed to its sandbox. */
static bool tells_of_the_file(int cause)
{
    static const int causes[] = { ENOENT, ENOTDIR, EACCES, EPERM, ELOOP, ENAMETOOLONG, EISDIR, EINVAL, EFBIG, ENXIO };
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (cause == causes[i])
            return true;
    return false;
}

int look_failed(const char *path, int cause)
{
    if (cause && current && !current->forgiving && !current->cause && !tells_of_the_file(cause)) {
        current->cause = cause;
        text_print(current->path, sizeof(current->path), "%s", path);
    }
    return errno = cause;
}

static int noted(int status, const char *path)
{
    if (status < 0)
        look_failed(path, errno);
    return status;
}

int look_status(const char *path, struct stat *status)
{
    for (size_t i = 0; current && i < current->folders_seen && i < LOOK_KEPT_FOLDERS; i++) {
        if (strcmp(current->folders[i].path, path) == 0) {
            *status = current->folders[i].status;
            return 0;
        }
    }
    if (noted(lstat(path, status), path) < 0)
        return -1;
    if (current && S_ISDIR(status->st_mode) && strlen(path) < LOOK_KEPT_PATH_SIZE) {
        size_t oldest = current->folders_seen++ % LOOK_KEPT_FOLDERS;
        memcpy(current->folders[oldest].path, path, strlen(path) + 1);
        current->folders[oldest].status = *status;
    }
    return 0;
}

int look_access(const char *path, int mode)
{
    return noted(access(path, mode), path);
}

int look_line(const char *path, char *out, size_t capacity)
{
    /* A FIFO that a sandbox left there has nothing to read. */
    int status = file_read_line(AT_FDCWD, path, out, capacity);
    return status < 0 && errno == EAGAIN ? status : noted(status, path);
}

int look_text(const char *path, size_t max_bytes, struct buffer *out)
{
    return noted(file_read(AT_FDCWD, path, max_bytes, out), path);
}

DIR *look_listing(const char *path)
{
    DIR *listing = listing_open(AT_FDCWD, path);
    noted(listing ? 0 : -1, path);
    return listing;
}

struct dirent *look_next(DIR *listing, const char *path)
{
    errno = 0;
    struct dirent *entry = listing_next(listing);
    noted(entry ? 0 : -1, path);
    return entry;
}
