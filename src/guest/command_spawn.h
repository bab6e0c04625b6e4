/* Starts a command: from vfork to exec. */
#pragma once

#include "guest/accounts.h"
#include "guest/guest.h"
#include "protocol/guest.h"

/* The descriptors stay the caller's. */
struct command_spawn {
    const struct command *command;
    const struct command_walls *walls;
    uint32_t slot;
    int streams[3];
    int kept[KEPT_MAX_COUNT]; /* what each of the command's kept descriptors is to be a copy of */
    int terminal;             /* to take the foreground of, or -1 */
    const int *join_fds;      /* of the resource groups that hold its limits */
    size_t join_count;
    const struct account *account; /* under a private root; else NULL */
};

/* Returns the pid of a new process group's leader, or -1 with the cause in `ending`. */
pid_t command_spawn(const struct command_spawn *spawn, struct ending *ending);
