#include "os/cleaner/end_guest.h"

#include "base/scope.h"
#include "os/linux/process_tree.h"
#include "os/wait.h"

#include <signal.h>
#include <sys/syscall.h>

enum { GRACE_MS = 500, ROUNDS = 500, PAUSE_MS = 10 };

static void send_signal(int pidfd, int number)
{
    syscall(SYS_pidfd_send_signal, pidfd, number, NULL, 0);
}

/* A stopped guest reaps nothing, so its children's pids stay theirs. Their own children come to it in turn. */
static bool kill_children(int pidfd, pid_t pid)
{
    AUTO(processes_free) struct processes tree = { 0 };
    bool any = false;
    send_signal(pidfd, SIGSTOP);
    processes_list(pid, &tree);
    if (wait_ready(pidfd, POLLIN, 0))
        return false;
    for (const struct process *process = tree.items; process < tree.items + tree.count; process++) {
        any |= process->thread != 0;
        if (process->parent == pid) {
            kill(process->pid, SIGKILL);
            kill(-process->pid, SIGKILL);
        }
    }
    return any;
}

void guest_end(int pidfd, pid_t pid)
{
    if (pid > 0 && !wait_ready(pidfd, POLLIN, GRACE_MS))
        for (int round = 0; round < ROUNDS && kill_children(pidfd, pid); round++)
            wait_ready(pidfd, POLLIN, PAUSE_MS);
    send_signal(pidfd, SIGKILL);
}
