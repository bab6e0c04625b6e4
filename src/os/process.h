/* Operations on one process that POSIX lacks. Those that return an int return -1 with errno set on failure. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* A handle: a descriptor that stays with the process when its id is reused, and is readable once it has ended. */
int process_open(pid_t pid);
int process_signal(int handle, int signal_number);
/* By a signal or by a debugger. Also true if that cannot be told. */
bool process_is_stopped(pid_t pid);

/* The rest are about the calling process. */

/* The name that ps and top show. */
void process_set_name(const char *name);
/* Has it killed when the thread that forked it ends. Fails if `parent` has gone already. Safe between fork and exec. */
int process_end_with_parent(pid_t parent);
bool process_can_adopt_orphans(void);
/* Its descendants become its children when their parents end. */
int process_adopt_orphans(void);
/* Like fork, but the new process is a child of the caller's parent. The caller has a single thread. */
pid_t process_fork_sibling(void);
/* The kernel maps most of a program when a little of it runs. This lets go of the program's code and constants, for a
 * process that is about to wait: what it needs again comes back from the page cache. */
void process_release_code(void);
