#include "os/socket_options.h"

#include "base/scope.h"

#include <sys/socket.h>

int socket_get_option(int socket, int level, int name)
{
    int value = -1;
    return getsockopt(socket, level, name, &value, &(socklen_t){ sizeof(value) }) < 0 ? -1 : value;
}

int socket_set_option(int socket, int level, int name, int value)
{
    return setsockopt(socket, level, name, &value, sizeof(value));
}

void socket_reset_on_close(int socket)
{
    (void)setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 }, sizeof(struct linger));
}

void socket_reset(int *socket)
{
    if (*socket >= 0)
        socket_reset_on_close(*socket);
    close_fd(socket);
}
