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
    int ready = cancel_fd < 0 ? -1 : wait_any(waits, 2, timeout_ms);
    if (ready == 0)
        return fail(error, CORDON_ERROR_TIMEOUT, "the sandbox did not answer within %d s", timeout_ms / 1000);
    if (ready < 0 || !waits[0].revents)
        return 0;
    errno = ECANCELED;
    return fail_errno(error, "finish the call");
}
