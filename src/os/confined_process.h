/* What the owner of a sandbox on this host does to a process in it, and sees through it, from outside. */
#pragma once

#include "base/list.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Lets it, and what it starts, run on only as many CPUs as `milli_cpus` asks for. A command could widen that again. */
void confined_process_narrow_cpus(pid_t pid, uint64_t milli_cpus);
/* Whether the file system of one of `folders`, which are absolute and as it sees them, has no room left. */
bool confined_process_has_full_folder(pid_t pid, const struct strings *folders);
/* Whether it sees a file or a link at an absolute path. False where that cannot be told. */
bool confined_process_has_file(pid_t pid, const char *path);
/* Opens a pseudo-terminal among those that it sees, with a master that does not block. The slave is given to `owner`
 * and `group`, unless the first is -1. Returns 1 with both ends, 0 if that cannot be done from outside, or -1 with
 * errno set. */
int confined_process_open_pty(pid_t pid, uid_t owner, gid_t group, int *master, int *slave);
/* Reaps a child by its handle from process_open, and sets one of the two. False if it has been reaped already. */
bool confined_process_wait(int handle, int *exit_code, int *signal_number);
