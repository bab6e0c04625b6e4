#include "guest/linux/socketcall.h"

#include "base/scope.h"
#include "guest/linux/calls/notify.h"

#include <sys/socket.h>

static void on_socket(void *owner, const struct notification *call)
{
    int type = (int)call->args[1];
    AUTO_CLOSE int made = socket((int)call->args[0], type, (int)call->args[2]);
    int number = made < 0 ? -1 : notify_add_fd(call, made, type & SOCK_CLOEXEC);
    (void)owner;
    if (number < 0)
        notify_return(call, errno);
    else
        notify_return_number(call, number);
}

/* Returns 0 or an errno. A descriptor cannot be taken back, so a bad address is found first. */
static int make_pair(const struct notification *call)
{
    int type = (int)call->args[1];
    int ends[2] = { -1, -1 };
    if (notify_write(call, call->args[3], ends, sizeof(ends)) < 0 ||
        socketpair((int)call->args[0], type, (int)call->args[2], ends) < 0)
        return errno;
    AUTO_CLOSE int first = ends[0];
    AUTO_CLOSE int second = ends[1];
    if ((ends[0] = notify_add_fd(call, first, type & SOCK_CLOEXEC)) < 0 ||
        (ends[1] = notify_add_fd(call, second, type & SOCK_CLOEXEC)) < 0)
        return errno;
    return notify_write(call, call->args[3], ends, sizeof(ends)) < 0 ? errno : 0;
}

static void on_socketpair(void *owner, const struct notification *call)
{
    (void)owner;
    notify_return(call, make_pair(call));
}

int socketcall_register(struct loop *loop, cordon_error *error)
{
    int status = notify_register(loop, CALL_SOCKET, NOTIFY_IF_POSSIBLE, on_socket, NULL, error);
    return status < 0 ? status : notify_register(loop, CALL_SOCKETPAIR, NOTIFY_IF_POSSIBLE, on_socketpair, NULL, error);
}
