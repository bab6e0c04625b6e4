#include "os/socket.h"

#include "os/discard.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>

/* The most that Linux passes at once. It would close those that found no room by itself, and linger over them. */
enum { KERNEL_MAX_FDS = 253 };

union fd_space {
    struct cmsghdr aligned;
    char bytes[CMSG_SPACE(KERNEL_MAX_FDS * sizeof(int))];
};

ssize_t socket_send(int socket, const void *bytes, size_t size, const int *fds, size_t fd_count)
{
    union fd_space space = { 0 };
    struct iovec data = { .iov_base = (void *)bytes, .iov_len = size };
    struct msghdr header = { .msg_iov = &data, .msg_iovlen = 1 };
    if (fd_count) {
        header.msg_control = space.bytes;
        header.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
        space.aligned.cmsg_level = SOL_SOCKET;
        space.aligned.cmsg_type = SCM_RIGHTS;
        space.aligned.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
        memcpy(space.bytes + CMSG_LEN(0), fds, fd_count * sizeof(int));
    }
    return sendmsg(socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL);
}

ssize_t socket_receive(int socket, void *bytes, size_t size, int fds[SOCKET_MAX_FDS], size_t *fd_count)
{
    union fd_space space;
    struct iovec data = { .iov_base = bytes, .iov_len = size };
    struct msghdr header = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = space.bytes, .msg_controllen = sizeof(space.bytes)
    };
    *fd_count = 0;
    ssize_t got = recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (got < 0)
        return -1;
    struct cmsghdr *passed = CMSG_FIRSTHDR(&header);
    bool has_fds = passed && passed->cmsg_level == SOL_SOCKET && passed->cmsg_type == SCM_RIGHTS;
    size_t count = has_fds ? (passed->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
    int *received = (void *)(space.bytes + CMSG_LEN(0));
    if (count <= SOCKET_MAX_FDS && !(header.msg_flags & MSG_CTRUNC)) {
        memcpy(fds, received, count * sizeof(int));
        *fd_count = count;
        return got;
    }
    discard_fds(received, count);
    errno = count > SOCKET_MAX_FDS ? EMSGSIZE : EMFILE;
    return -1;
}
