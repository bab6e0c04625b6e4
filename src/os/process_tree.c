#include "os/process_tree.h"

#include "base/scope.h"
#include "os/process.h"
#include "os/wait.h"

#include <signal.h>

enum { GRACE_MS = 500, ROUNDS = 500, PAUSE_MS = 10 };

/* A stopped process reaps nothing, so its children's pids stay theirs. Their own children come to it in turn. */
static bool kill_children(int handle, pid_t pid)
{
    AUTO(processes_free) struct processes tree = { 0 };
    bool any = false;
    process_signal(handle, SIGSTOP);
    processes_list(pid, &tree);
    if (wait_ready(handle, POLLIN, 0))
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

void processes_kill_tree(int handle, pid_t pid)
{
    if (pid > 0 && !wait_ready(handle, POLLIN, GRACE_MS))
        for (int round = 0; round < ROUNDS && kill_children(handle, pid); round++)
            wait_ready(handle, POLLIN, PAUSE_MS);
    process_signal(handle, SIGKILL);
}
