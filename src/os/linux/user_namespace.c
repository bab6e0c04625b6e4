#include "os/user_namespace.h"

#include "os/program.h"

#include <errno.h>
#include <sched.h>
#include <unistd.h>

int user_namespace_try(void)
{
    pid_t child = fork(); /* there is no way back out of one */
    if (child == 0)
        _exit(unshare(CLONE_NEWUSER) < 0 ? errno : 0);
    if (child < 0)
        return -1;
    errno = program_wait(child);
    return errno ? -1 : 0;
}
