#include "os/cleaner/scratch.h"

#include "base/scope.h"
#include "os/cleaner/cleaner.h"
#include "os/file.h"
#include "os/linux/descriptors.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

enum { ATTEMPTS = 20, PAUSE_US = 50000 };

bool scratch_remove(const char *path)
{
    for (unsigned attempt = 1; remove_tree(AT_FDCWD, path) < 0; attempt++) {
        if (errno != ENOTEMPTY || attempt == ATTEMPTS)
            return false;
        usleep(PAUSE_US);
    }
    return true;
}

static _Noreturn void serve(const char *path)
{
    const int kept = SCRATCH_CLEANER_FD;
    char byte;
    close_all_but(&kept, 1);
    setsid();
    prctl(PR_SET_NAME, CLEANER_JOB, 0, 0, 0);
    bool clean = chdir("/") == 0;
    /* A keeper that is killed with the pid unread resets the socket. */
    while (recv(SCRATCH_CLEANER_FD, &byte, 1, 0) < 0 && (errno == EINTR || errno == ENOMEM || errno == ENOBUFS))
        usleep(PAUSE_US);
    _exit(scratch_remove(path) && clean ? EXIT_SUCCESS : EXIT_FAILURE);
}

int scratch_leave_cleaner(const char *path)
{
    pid_t pid = (pid_t)syscall(SYS_clone, CLONE_PARENT | SIGCHLD, NULL, NULL, NULL, NULL);
    if (pid == 0)
        serve(path);
    AUTO_CLOSE int socket = SCRATCH_CLEANER_FD;
    return pid < 0 || send(socket, &pid, sizeof(pid), MSG_NOSIGNAL) < 0 ? -1 : 0;
}
