/* A native sandbox's namespaces, with the guest started in them and nothing else: no user, no root, no command.
 *
 * None of this depends on the plan, and the kernel takes about as long over it as the plan takes to make. So a thread
 * of its own does it meanwhile. The first process borrows that thread's memory until it becomes the guest, so the size
 * of the calling program costs nothing, and after the exec none of its memory is left inside. */
#pragma once

#include "base/error.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <sys/types.h>

struct init_process {
    bool own_network;
    bool nested;       /* the guest then loads no filter ahead of its set-up */
    bool private_root; /* the same, and it keeps the capabilities for that */
    int channel;       /* the keeper's end, to be taken */

    /* Valid after init_process_wait_for_namespaces. */
    pid_t pid;
    int pidfd;
    int proc_context; /* an unfinished mount of the new PID namespace's /proc */
    int mounts;       /* the guest's mount namespace, once it is to outlast the guest; or -1 */
    int tmpfs;        /* that of the private folders, once a long-lived sandbox has them; or -1 */

    int root_copy; /* the lock on the copy that its private root stands on; or -1 */

    /* The rest is private. */
    pthread_t thread;
    bool joined;
    sem_t exists;
    int guest_program, guest_channel;
    bool guest_changes_user, pids_chosen, is_innermost;
    char uid[12], gid[12]; /* the caller's, which are those inside */
    const char *failed_action;
    int cause;
    _Alignas(16) char stack[]; /* the first process's; on the thread's own, every page would be probed */
};

/* Returns at once. */
struct init_process *init_process_start(bool own_network, bool nested, bool private_root, cordon_error *error);
/* Waits until the namespaces exist, all but the network's. */
int init_process_wait_for_namespaces(struct init_process *init, cordon_error *error);
/* Waits until the guest runs, in its network. */
int init_process_wait_for_exec(struct init_process *init, cordon_error *error);
/* Kills the guest, and so everything inside. */
void init_process_kill(struct init_process *init);
/* The same, and waits for that. Accepts NULL. */
void init_process_destroy(struct init_process *init);

/* The failure of a step in a new user namespace. CORDON_ERROR_UNAVAILABLE where the host forbids it.
 */
int init_process_fail(const char *action, int cause, cordon_error *error);
