#include "os/socket.h"

#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

const short socket_peer_closed = POLLRDHUP;

int socket_get_peer(int socket, struct socket_peer *peer)
{
    struct ucred credentials;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &(socklen_t){ sizeof(credentials) }) < 0)
        return -1;
    *peer = (struct socket_peer){ credentials.pid, credentials.uid };
    return 0;
}

bool socket_is_drained(int socket)
{
    int unread = 0;
    return ioctl(socket, SIOCOUTQ, &unread) == 0 && unread == 0;
}
