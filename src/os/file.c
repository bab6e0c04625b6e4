#include "os/file.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"

#include "os/clock.h"
#include "os/wait.h"
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum {
    READ_STEP_BYTES = 4096,
    PIPE_STEP_BYTES = 64 << 10,
    REMOVE_PAUSE_MS = 50,
    REMOVE_LIFT_DEPTH = 32,
    REMOVE_MAX_DEPTH = 512
};

int write_all(int fd, const void *bytes, size_t size)
{
    for (const char *at = bytes; size > 0;) {
        ssize_t written = write(fd, at, size);
        if (written < 0 && errno != EINTR)
            return -1;
        if (written > 0) {
            at += written;
            size -= (size_t)written;
        }
    }
    return 0;
}

int write_all_filtered(struct escape_filter *filter, int fd, const char *bytes, size_t size)
{
    if (!isatty(fd))
        return write_all(fd, bytes, size);
    const struct buffer *shown = escape_filter_apply(filter, bytes, size);
    errno = ENOMEM;
    return shown->failed ? -1 : write_all(fd, shown->data, shown->size);
}

int read_all(int fd, size_t max_bytes, struct buffer *out)
{
    for (size_t total = 0; total <= max_bytes;) {
        size_t step = total > READ_STEP_BYTES ? total : READ_STEP_BYTES;
        char *room = buffer_reserve(out, step);
        if (!room) {
            errno = ENOMEM;
            return -1;
        }
        ssize_t got = read(fd, room, step);
        if (got == 0)
            return 0;
        if (got < 0 && errno != EINTR)
            return -1;
        if (got > 0) {
            buffer_commit(out, (size_t)got);
            total += (size_t)got;
        }
    }
    errno = EFBIG;
    return -1;
}

static int await_input(int fd, int cancel, uint64_t deadline_ms)
{
    struct pollfd waits[] = { { .fd = fd, .events = POLLIN }, { .fd = cancel ? cancel : -1, .events = POLLIN } };
    for (uint64_t now_ms; (now_ms = clock_now_ms()) < deadline_ms;) {
        if (poll(waits, COUNT_OF(waits), deadline_ms - now_ms > INT_MAX ? INT_MAX : (int)(deadline_ms - now_ms)) <= 0)
            continue;
        if (!waits[1].revents)
            return 0;
        errno = ECANCELED;
        return -1;
    }
    errno = ETIMEDOUT;
    return -1;
}

int read_until_end(int fd, const struct read_bounds *bounds, struct buffer *out)
{
    for (uint64_t deadline_ms = clock_now_ms() + bounds->timeout_ms;
         await_input(fd, bounds->cancel, deadline_ms) == 0;) {
        char *room = buffer_reserve(out, PIPE_STEP_BYTES);
        if (!room) {
            errno = ENOMEM;
            return -1;
        }
        ssize_t got = read(fd, room, PIPE_STEP_BYTES);
        if (got == 0 || (got < 0 && errno != EINTR && errno != EAGAIN))
            return (int)got;
        buffer_commit(out, got > 0 ? (size_t)got : 0);
        if (out->size <= bounds->max_bytes)
            continue;
        if (!bounds->keeps_tail) {
            errno = EFBIG;
            return -1;
        }
        buffer_drop_front(out, out->size - bounds->max_bytes);
    }
    return -1;
}

int set_nonblocking(int fd)
{
    int flags = fcntl(fd, F_GETFL);
    return flags < 0 ? -1 : fcntl(fd, F_SETFL, flags | O_NONBLOCK);
}

int file_read(int dir, const char *path, size_t max_bytes, struct buffer *out)
{
    AUTO_CLOSE int fd = openat(dir, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
        return -1;
    }
    return read_all(fd, max_bytes, out);
}

int file_read_line(int dir, const char *path, char *out, size_t capacity)
{
    AUTO_CLOSE int fd = openat(dir, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : read(fd, out, capacity - 1);
    if (got < 0)
        return -1;
    out[got > 0 && out[got - 1] == '\n' ? got - 1 : got] = '\0';
    return 0;
}

int file_write_text(int dir, const char *path, const char *text)
{
    AUTO_CLOSE int fd = openat(dir, path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    return fd < 0 || TEMP_FAILURE_RETRY(write(fd, text, strlen(text))) < 0 ? -1 : 0;
}

int file_replace(int dir, const char *path, const void *bytes, size_t size, mode_t mode)
{
    char suffix[13];
    char draft[PATH_MAX];
    if (text_random(suffix, sizeof(suffix), NULL) < 0 ||
        !text_print(draft, sizeof(draft), "%.*s.cordon-%s", (int)(path_name(path) - path), path, suffix))
        return -1;
    AUTO_CLOSE int fd = openat(dir, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return -1;
    if (write_all(fd, bytes, size) == 0 && fsync(fd) == 0 && renameat(dir, draft, dir, path) == 0)
        return 0;
    int cause = errno;
    unlinkat(dir, draft, 0);
    errno = cause;
    return -1;
}

int make_folders(const char *path, mode_t mode)
{
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return 0;
    char partial[PATH_MAX];
    if (errno != ENOENT || !path[0] || !text_print(partial, sizeof(partial), "%s/", path))
        return -1;
    for (char *slash = partial; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(partial, mode) < 0 && errno != EEXIST)
            return -1;
    }
    return 0;
}

DIR *listing_open(int dir, const char *path)
{
    AUTO_CLOSE int fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (listing)
        take_fd(&fd);
    return listing;
}

struct dirent *listing_next(DIR *listing)
{
    struct dirent *entry;
    do
        entry = readdir(listing);
    while (entry && (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0));
    return entry;
}

struct removal {
    int top;
    unsigned lifted;
};

static int remove_entry(struct removal *removal, int dir, const char *name, unsigned depth);

/* What lies too deep is lifted to the top folder for a later pass, which bounds both stack and descriptors. */
static int lift(struct removal *removal, int dir, const char *name)
{
    char lifted[32] = "deep-";
    removal->lifted++;
    return text_random(lifted + 5, sizeof(lifted) - 5, NULL) < 0 ? -1 : renameat(dir, name, removal->top, lifted);
}

static int empty_folder(struct removal *removal, int dir, const char *name, unsigned depth)
{
    AUTO_CLOSEDIR DIR *listing = listing_open(dir, name);
    if (!listing)
        return -1;
    if (depth == 0)
        removal->top = dirfd(listing);
    unsigned lifted_before;
    do {
        lifted_before = removal->lifted;
        rewinddir(listing);
        for (struct dirent *entry; (entry = listing_next(listing));)
            if (remove_entry(removal, dirfd(listing), entry->d_name, depth + 1) < 0)
                return -1;
    } while (depth == 0 && removal->lifted != lifted_before);
    return 0;
}

static int remove_entry(struct removal *removal, int dir, const char *name, unsigned depth)
{
    struct stat status;
    if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -1;
    bool folder = S_ISDIR(status.st_mode);
    if (folder && (status.st_mode & S_IRWXU) != S_IRWXU && fchmodat(dir, name, S_IRWXU, AT_SYMLINK_NOFOLLOW) < 0 &&
        errno != EPERM)
        return errno == ENOENT ? 0 : -1;
    if (folder && depth >= REMOVE_LIFT_DEPTH) {
        if (lift(removal, dir, name) == 0)
            return 0;
        /* An overlay, or Landlock before ABI 2, may not let a folder move. */
        if (errno != EXDEV || depth == REMOVE_MAX_DEPTH)
            return -1;
    }
    if (folder && empty_folder(removal, dir, name, depth) < 0 && errno != ENOENT)
        return -1;
    return unlinkat(dir, name, folder ? AT_REMOVEDIR : 0) < 0 && errno != ENOENT ? -1 : 0;
}

int remove_tree(int dir, const char *path)
{
    struct removal removal = { .top = -1 };
    return remove_entry(&removal, dir, path, 0);
}

int remove_busy_tree(const char *path, uint64_t timeout_ms)
{
    for (uint64_t waited_ms = 0; remove_tree(AT_FDCWD, path) < 0; waited_ms += REMOVE_PAUSE_MS) {
        if (waited_ms >= timeout_ms)
            return -1;
        wait_us((uint64_t)REMOVE_PAUSE_MS * 1000);
    }
    return 0;
}
