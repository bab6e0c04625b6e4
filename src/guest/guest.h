/* The guest is the first process inside a sandbox: unprivileged, and under the same walls as the commands. Only one of
 * its threads ever runs at a time. It trusts its keeper and nothing else.
 *
 *   keeper ── channel ── guest ─┬─ channel ── slot ── command     slots.h, slot.h, command_spawn.h
 *                               └─ file worker                    file_workers.h; it has its own socket to the caller
 *
 * A slot runs one command at a time and adopts all that it leaves behind. In a one-shot sandbox the guest is the only
 * slot. In a long-lived one each slot is a process of its own, and the guest passes their messages on. None of these
 * processes has a right that the guest lacks. The guest ends when its channel closes, and first ends all the others.
 *
 * The order of steps is the security argument. It is to be read in main.c for the guest's start, in linux/confine.c for
 * its confinement, and in command_spawn.c for each command.
 *
 * An operating system supplies, in a folder of its own, what these declare: confine.h, intercept.h, file_watch.h,
 * published_ports.h and shared_ports.h. */
#pragma once

#include "os/resource_group.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/resource.h>

/* What each command enters, beyond the walls around the guest. */
struct command_walls {
    int ruleset;          /* for confine_command, or -1 */
    bool is_entered_once; /* for all slots together, and not by each command */
    struct rlimit open_files, processes;
};

/* The guest stays outside the sandbox's limits, so that it survives them. Its children join them through descriptors
 * that come with the keeper's message. Safe between vfork and exec. -1 with errno. */
static inline int guest_join_limits(const int *fds, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (resource_group_join(fds[i]) < 0)
            return -1;
    return 0;
}
