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

struct hull {
    bool own_network;
    int channel; /* the keeper's end, to be taken */

    /* Valid after hull_await. */
    pid_t pid;
    int pidfd;
    int proc_context; /* an unfinished mount of the new PID namespace's /proc */
    int mounts;       /* the guest's mount namespace, once it is to outlast the guest; or -1 */

    /* The rest is hull.c's. */
    pthread_t thread;
    bool joined;
    sem_t exists;
    int guest_program, guest_channel;
    bool guest_changes_user, pids_chosen;
    char uid[12], gid[12]; /* the caller's, which are those inside */
    const char *failed_action;
    int cause;
    _Alignas(16) char stack[]; /* the first process's; on the thread's own, every page would be probed */
};

/* Returns at once. */
struct hull *hull_begin(bool own_network, cordon_error *error);
/* Waits until the namespaces exist, all but the network's. */
int hull_await(struct hull *hull, cordon_error *error);
/* Waits until the guest runs, in its network. */
int hull_finish(struct hull *hull, cordon_error *error);
/* Kills the guest, and so everything inside. */
void hull_kill(struct hull *hull);
/* The same, and waits for that. Accepts NULL. */
void hull_destroy(struct hull *hull);

/* The failure of a step in a new user namespace. CORDON_ERROR_UNAVAILABLE where it is the host that will not have it.
 */
int fail_in_namespace(const char *action, int cause, cordon_error *error);
