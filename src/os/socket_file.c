#include "os/socket_file.h"

#include "base/scope.h"
#include "os/descriptors.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

int socket_file_open(const char *path)
{
    struct stat status;
    AUTO_CLOSE int file = open_without_links(AT_FDCWD, path);
    if (file < 0 || fstat(file, &status) < 0)
        return -1;
    if (S_ISSOCK(status.st_mode))
        return take_fd(&file);
    errno = ENOTSOCK;
    return -1;
}

int socket_file_connect(int file, int type)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    descriptor_path(file, address.sun_path);
    AUTO_CLOSE int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    return fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ? -1 : take_fd(&fd);
}

/* The kernel turns away a client of the wrong type before the server hears of it. */
int socket_file_is_stream(int file)
{
    static const int others[] = { SOCK_DGRAM, SOCK_SEQPACKET };
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        AUTO_CLOSE int fd = socket_file_connect(file, others[i] | SOCK_NONBLOCK);
        if (fd >= 0 || errno == EAGAIN)
            return 0;
        if (errno != EPROTOTYPE)
            return -1;
    }
    return 1;
}
