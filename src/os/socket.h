/* What Cordon needs of sockets beyond their bytes. These return -1 with errno set. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum { SOCKET_MAX_FDS = 28 };

/* One sendmsg or recvmsg on a Unix socket, which does not block. More than SOCKET_MAX_FDS descriptors is EMSGSIZE. */
ssize_t socket_send(int socket, const void *bytes, size_t size, const int *fds, size_t fd_count);
ssize_t socket_receive(int socket, void *bytes, size_t size, int fds[SOCKET_MAX_FDS], size_t *fd_count);

/* Who made the other end of a Unix socket. The pid is 0 for a process that this one cannot see. */
struct socket_peer {
    pid_t pid;
    uid_t uid;
};
int socket_get_peer(int socket, struct socket_peer *peer);

/* Whether the other end of a Unix socket has read all that was sent to it. */
bool socket_is_drained(int socket);

/* An event for poll or a watch: the peer will send no more. Unlike POLLIN, unread bytes do not raise it. */
extern const short socket_peer_closed;
