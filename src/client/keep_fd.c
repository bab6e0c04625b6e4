#include "client/keep_fd.h"

#include "base/units.h"
#include "os/descriptors.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static int socket_option(int fd, int name)
{
    int value = -1;
    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){ sizeof(value) });
    return value;
}

/* Any other socket can be turned to another address of the host's. */
static bool is_connected_unix_stream(int fd)
{
    struct sockaddr_storage peer;
    return socket_option(fd, SO_DOMAIN) == AF_UNIX && socket_option(fd, SO_TYPE) == SOCK_STREAM &&
           getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){ sizeof(peer) }) == 0;
}

/* Returns an enum kept_access. */
static int access_of(int fd, cordon_error *error)
{
    struct stat status;
    int flags = fcntl(fd, F_GETFL);
    const char *fault;
    if (flags < 0 || fstat(fd, &status) < 0)
        fault = "it is not open";
    else if (S_ISDIR(status.st_mode) || descriptor_is_path_only(flags))
        fault = "it is a folder or a path, which would open the host's files to the command; use --read or --write";
    else if (S_ISSOCK(status.st_mode) && is_connected_unix_stream(fd))
        return KEPT_SOCKET;
    else if (S_ISSOCK(status.st_mode))
        fault = "of sockets, only a connected Unix stream can; use --allow-host, --host-port or --publish";
    else if ((flags & O_ACCMODE) == O_RDWR && !isatty(fd))
        fault = "it is open both ways, and is relayed through a pipe; open it only for reading or only for writing";
    else
        return (flags & O_ACCMODE) == O_RDONLY ? KEPT_READ : KEPT_WRITE;
    return fail(error, CORDON_ERROR_INVALID, "descriptor %d cannot be passed: %s", fd, fault);
}

int keep_fd_add(struct command *wire, const char *text, cordon_error *error)
{
    uint64_t number;
    if (parse_count(text, &number, NULL) < 0 || number <= STDERR_FILENO || number > KEPT_MAX_NUMBER)
        return fail(error, CORDON_ERROR_INVALID, "'%.40s' is not a descriptor from 3 to %d", text, KEPT_MAX_NUMBER);
    for (size_t i = 0; i < wire->kept_count; i++)
        if (wire->kept[i].number == number)
            return 0;
    if (wire->kept_count == KEPT_MAX_COUNT)
        return fail(error, CORDON_ERROR_LIMIT, "a command gets at most %d descriptors besides stdio", KEPT_MAX_COUNT);
    int access = access_of((int)number, error);
    if (access < 0)
        return access;
    wire->kept[wire->kept_count++] =
        (struct kept_descriptor){ (uint16_t)number, STREAM_DESCRIPTOR, (uint8_t)access, .fd = -1 };
    return 0;
}
