#include "os/cancel.h"

#include "os/wait.h"

#include <errno.h>

static _Thread_local int cancel_fd = -1;

void cancel_set_fd(int fd)
{
    cancel_fd = fd;
}

int cancel_wait(int fd, short events, int timeout_ms, cordon_error *error)
{
    struct pollfd waits[] = { { cancel_fd, POLLIN, 0 }, { fd, events, 0 } };
    if (cancel_fd < 0 || wait_any(waits, 2, timeout_ms) <= 0 || !waits[0].revents)
        return 0;
    errno = ECANCELED;
    return fail_errno(error, "finish the call");
}
