#include "os/report_file.h"

#include "base/escape_filter.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/locate.h"
#include "os/wait.h"

#include "os/descriptors.h"
#include "os/filesystem.h"
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* A command may have left a FIFO at that name, which nobody will ever read. */
enum { READER_WAIT_MS = 2000, READER_POLL_MS = 10 };

static int find_folder(const char *path, struct location *location)
{
    AUTO_CLOSE int root = open("/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return root < 0 ? -1 : locate(root, path + strspn(path, "/"), LOCATE_BENEATH, location);
}

/* The number that a path such as /dev/stdout stands for, or -1. */
static int own_descriptor(const char *path)
{
    const char *digits = descriptor_in_path(path);
    if (digits && digits[0] && strlen(digits) < 10 && !digits[strspn(digits, "0123456789")])
        return (int)strtol(digits, NULL, 10);
    return text_equal(path, "/dev/stdout") ? STDOUT_FILENO : text_equal(path, "/dev/stderr") ? STDERR_FILENO : -1;
}

static int open_stream(const char *path)
{
    const int flags = O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW | O_CLOEXEC;
    /* Shared, since a socket or another user's pipe cannot be opened again. */
    if (own_descriptor(path) >= 0)
        return fcntl(own_descriptor(path), F_DUPFD_CLOEXEC, 0);
    AUTO_CLOSE int fd = -1;
    for (int waited_ms = 0; (fd = open(path, flags)) < 0 && errno == ENXIO && waited_ms < READER_WAIT_MS;
         waited_ms += READER_POLL_MS)
        wait_us((uint64_t)READER_POLL_MS * 1000);
    return fd < 0 || fcntl(fd, F_SETFL, O_APPEND) < 0 ? -1 : take_fd(&fd);
}

int report_file_open(struct report_file *file, const char *path, cordon_error *error)
{
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    if (exists && S_ISDIR(status.st_mode))
        return fail(error, CORDON_ERROR_INVALID, "cannot write '%s': it is a folder", path);
    bool is_stream = own_descriptor(path) >= 0 || (exists && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode));
    AUTO_LOCATION location = NO_LOCATION;
    AUTO_CLOSE int fd = is_stream ? open_stream(path) : -1;
    if (is_stream && fd < 0 && errno == ENXIO)
        return fail(error, CORDON_ERROR_INVALID, "cannot write '%s': it is a socket, or a pipe that nobody reads",
                    path);
    if (is_stream ? fd < 0 : find_folder(path, &location) < 0 || faccessat(location.dir, ".", W_OK, 0) < 0)
        return fail_errno(error, "write '%s'", path);
    char *copy = strdup(path);
    if (!copy)
        return fail_memory(error);
    *file = (struct report_file){ .path = copy, .fd = take_fd(&fd), .is_stream = is_stream };
    return 0;
}

/* A reader that has gone must not end the host program. */
static int write_stream(int fd, const char *line)
{
    sigset_t broken;
    sigset_t before;
    AUTO(escape_filter_free) struct escape_filter filter = { 0 }; /* JSON leaves the C1 controls as they are */
    sigemptyset(&broken);
    sigaddset(&broken, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken, &before);
    int cause = write_all_filtered(&filter, fd, line, strlen(line)) < 0 ? errno : 0;
    if (cause == EPIPE && !sigismember(&before, SIGPIPE))
        sigtimedwait(&broken, NULL, &(struct timespec){ 0 });
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = cause;
    return cause ? -1 : 0;
}

/* On ext4, a rename over a file starts the disk's work there and then, which takes longer than signing a receipt. */
static int put_in_place(int folder, const char *draft, const char *name)
{
    if (filesystem_exchange(folder, draft, folder, name) < 0)
        return renameat(folder, draft, folder, name);
    if (unlinkat(folder, draft, 0) == 0)
        return 0;
    int cause = errno;
    filesystem_exchange(folder, draft, folder, name);
    errno = cause;
    return -1;
}

static int replace(int folder, const char *name, const char *line)
{
    char draft[32] = ".cordon-";
    if (text_random(draft + 8, sizeof(draft) - 8, NULL) < 0)
        return -1;
    AUTO_CLOSE int fd = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return -1;
    if (write_all(fd, line, strlen(line)) == 0 && put_in_place(folder, draft, name) == 0)
        return 0;
    int cause = errno;
    unlinkat(folder, draft, 0);
    errno = cause;
    return -1;
}

int report_file_write(struct report_file *file, const char *text, cordon_error *error)
{
    AUTO_FREE char *line = text_format("%s\n", text);
    if (!line)
        return fail_memory(error);
    AUTO_LOCATION location = NO_LOCATION;
    if (!file->is_stream && find_folder(file->path, &location) < 0)
        return fail_errno(error, "write '%s', whose folder was replaced or removed during the run", file->path);
    if ((file->is_stream ? write_stream(file->fd, line) : replace(location.dir, location.name, line)) < 0)
        return fail_errno(error, "write '%s'", file->path);
    return 0;
}

void report_file_close(struct report_file *file)
{
    if (file->path)
        close_fd(&file->fd);
    free(file->path);
    *file = (struct report_file){ 0 };
}
