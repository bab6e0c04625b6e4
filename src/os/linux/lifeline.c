#include "os/lifeline.h"

#include <fcntl.h>
#include <signal.h>

/* When a pipe loses its last writer, the kernel signals the owner of the reading end. */
int lifeline_attach(int reader, pid_t pid)
{
    if (fcntl(reader, F_SETOWN, pid) < 0 || fcntl(reader, F_SETSIG, SIGKILL) < 0)
        return -1;
    return fcntl(reader, F_SETFL, O_ASYNC);
}
