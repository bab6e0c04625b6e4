/* Entering new namespaces, and what to tell the user when that is forbidden. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Why a user namespace cannot be had or used here, and the smallest remedy. Static text. `cause` is the errno of the
 * clone, or 0 when the namespace was granted but had no rights. */
const char *user_namespace_remedy(int cause);

/* Whether only programs with an AppArmor profile for it may use one. */
bool user_namespaces_are_restricted(void);

/* Lets nothing in this user namespace make another. It takes a capability there, and a writable /proc/sys. Safe between
 * clone and exec. -1 with errno. */
int user_namespaces_forbid(void);

/* Like fork, into new namespaces. The child has every signal blocked, runs none of the host program's fork handlers,
 * and sends no SIGCHLD unless it execs, so wait for it with __WALL. `pidfd` may be NULL. */
pid_t clone_quietly(unsigned long flags, int *pidfd);

/* A child that does nothing but keep a new user namespace, while that is mapped and opened by `path`. */
struct namespace_holder {
    pid_t pid;
    int pipe;
    char path[32];
};

/* -1 with errno. Call namespace_holder_end either way. */
int namespace_holder_start(struct namespace_holder *holder);
void namespace_holder_end(struct namespace_holder *holder);

/* Every PID namespace counts from 1, so that two sandboxes in one folder would both write tmp.$$ as tmp.2. */

/* Moves this one's count to a random place. It takes a capability there, and a writable /proc/sys. Safe between clone
 * and exec. -1 with errno. */
int pids_start_anywhere(void);
/* Takes no right, but gets far less far: uses up a random number of ids, at about 15 µs each. */
void pids_skip_some(uint64_t most);
