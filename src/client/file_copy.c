/* Copying files, folders and streams between the host and a sandbox. */
#include "base/escape_filter.h"
#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "client/file_request.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "os/filesystem.h"
#include "os/locate.h"
#include "os/wait.h"
#include "protocol/tree.h"

#include <fcntl.h>
#include <string.h>

enum { COPY_MAX_ENTRIES = 10 * 1000 * 1000 };

/* The name that a copy of `path` takes inside a folder; empty for a path that stands for a folder's contents. */
static void name_of_copy(const char *path, char out[PATH_MAX])
{
    size_t end = strnlen(path, PATH_MAX - 1);
    while (end > 0 && path[end - 1] == '/')
        end--;
    size_t start = end;
    while (start > 0 && path[start - 1] != '/')
        start--;
    text_print(out, PATH_MAX, "%.*s", (int)(end - start), path + start);
    if (!tree_name_is_plain(out))
        out[0] = '\0';
}

/* The descriptor that a path such as /dev/stdin or a shell's <(...) stands for, or -1. It is used as it is, since
 * opening it anew would lose its offset, and fails for a socket or for another user's pipe. */
static int descriptor_named(const char *path)
{
    static const char *const streams[] = { "/dev/stdin", "/dev/stdout", "/dev/stderr" };
    const char *digits = descriptor_in_path(path);
    uint64_t number;
    for (size_t fd = 0; fd < COUNT_OF(streams); fd++)
        if (text_equal(path, streams[fd]))
            return (int)fd;
    return digits && parse_count(digits, &number, NULL) == 0 && number <= INT_MAX ? (int)number : -1;
}

static int stream_in(cordon_sandbox *sandbox, int fd, const char *host_path, const char *path, cordon_error *error)
{
    char piece[CORDON_FILE_PIECE_BYTES];
    if (fd < 0 || fcntl(fd, F_GETFD) < 0) /* before a connection can take its number */
        return files_fail(error, "read", host_path);
    AUTO_FILE *file = NULL;
    int status = file_request_call(sandbox, (struct files_request){ .type = FILES_WRITE, .path = path }, FILES_DONE,
                                   &file, error);
    for (ssize_t got; status >= 0 && (got = read(fd, piece, sizeof(piece)));) {
        if (got > 0)
            status = cordon_file_write(file, piece, (size_t)got, error);
        else if (errno == EAGAIN)
            wait_ready(fd, POLLIN, -1);
        else if (errno != EINTR)
            status = files_fail(error, "read", host_path);
    }
    return status < 0 ? status : cordon_file_finish(file, error);
}

static int stream_out(cordon_sandbox *sandbox, const char *path, int fd, const char *host_path, cordon_error *error)
{
    char piece[CORDON_FILE_PIECE_BYTES];
    if (fcntl(fd, F_GETFD) < 0)
        return files_fail(error, "write", host_path);
    AUTO_FILE *file = NULL;
    AUTO(escape_filter_free) struct escape_filter filter = { 0 };
    int got = file_request_call(sandbox, (struct files_request){ .type = FILES_READ, .path = path }, FILES_INFO, &file,
                                error);
    while (got >= 0 && (got = cordon_file_read(file, piece, sizeof(piece), error)) > 0)
        if (write_all_filtered(&filter, fd, piece, (size_t)got) < 0)
            return files_fail(error, "write", host_path);
    return got;
}

/* The text of a link to a process's descriptor, such as "pipe:[7]", means nothing anywhere else. */
static bool is_stream(const struct location *source, mode_t mode)
{
    return S_ISFIFO(mode) || (S_ISLNK(mode) && filesystem_kind(source->dir) == FILESYSTEM_PROCESSES);
}

int cordon_sandbox_copy_in(cordon_sandbox *sandbox, const char *host_path, const char *listed_path, cordon_error *error)
{
    AUTO_LOCATION source = NO_LOCATION;
    struct stat status;
    if (descriptor_named(host_path) >= 0)
        return stream_in(sandbox, descriptor_named(host_path), host_path, listed_path, error);
    if (locate(AT_FDCWD, host_path, 0, &source) < 0 ||
        fstatat(source.dir, source.name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return files_fail(error, "read", host_path);
    if (is_stream(&source, status.st_mode)) {
        int flags = O_RDONLY | O_NOCTTY | O_CLOEXEC | (S_ISLNK(status.st_mode) ? 0 : O_NOFOLLOW);
        AUTO_CLOSE int fd = TEMP_FAILURE_RETRY(openat(source.dir, source.name, flags));
        return stream_in(sandbox, fd, host_path, listed_path, error);
    }
    AUTO_FREE char *decoded = json_text_decode(listed_path);
    const char *path = decoded;
    if (!path)
        return fail_memory(error);
    char name[PATH_MAX];
    char inside[PATH_MAX];
    name_of_copy(host_path, name);
    /* A trailing slash asks for a folder, which only a folder can become. */
    if (!S_ISDIR(status.st_mode) && text_ends_with(path, "/") && path_join(inside, path, name)) {
        path = inside;
        name[0] = '\0';
    }
    AUTO_FILE *file = NULL;
    int result =
        file_request_send_raw(sandbox, (struct files_request){ FILES_TREE_IN, path, .other = name }, &file, error);
    if (result < 0 || (result = tree_send(&file->link, source.dir, source.name, host_path, NULL, error)) < 0 ||
        (result = files_expect(&file->link, FILES_DONE, error)) < 0)
        return result;
    return (int)(cursor_u32(&file->link.message.body) & INT_MAX);
}

int cordon_sandbox_copy_out(cordon_sandbox *sandbox, const char *path, const char *host_path, cordon_error *error)
{
    static const struct tree_options limits = { .max_entries = COPY_MAX_ENTRIES, .spares_disk = true };
    char name[PATH_MAX];
    char destination[PATH_MAX];
    struct stat status;
    if (descriptor_named(host_path) >= 0)
        return stream_out(sandbox, path, descriptor_named(host_path), host_path, error);
    AUTO_FREE char *decoded = json_text_decode(path);
    if (!decoded)
        return fail_memory(error);
    name_of_copy(decoded, name);
    bool into = text_ends_with(host_path, "/") || (lstat(host_path, &status) == 0 && S_ISDIR(status.st_mode));
    AUTO_LOCATION at = NO_LOCATION;
    if (!path_join(destination, host_path, into ? name : "") || locate(AT_FDCWD, destination, 0, &at) < 0)
        return files_fail(error, "write", host_path);
    AUTO_FILE *file = NULL;
    int result =
        file_request_send(sandbox, (struct files_request){ .type = FILES_TREE_OUT, .path = path }, &file, error);
    return result < 0 ? result : tree_receive(&file->link, at.dir, at.name, destination, &limits, error);
}
