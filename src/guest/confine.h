/* How the guest confines itself and its commands, in the order in which these are called. */
#pragma once

#include "guest/guest.h"
#include "os/tcp_segments.h"
#include "protocol/guest.h"

/* Where the sandbox counts its own pids from 1, moves that count on by a random amount, so that two sandboxes in one
 * folder do not both write tmp.$$ under one name. `in_image` allows a longer time, which an engine's start hides. */
void confine_skip_pids(bool in_image);
/* In a container or a virtual machine the keeper cannot enter the sandbox's network (compare os/network_namespace.h),
 * so the guest is started with the rights to prepare it. Gives the sockets that see each TCP_SEGMENT_SYN, or -1. With a
 * `uid`, goes on as that user with no capabilities. Fails only if those cannot be given up. */
int confine_prepare_network(const char *uid, int syn_sockets[TCP_FAMILY_COUNT]);
/* Loads FILTER_NAMESPACED ahead of a set-up that is sure to ask for it, while there is nothing else to do.
 * `is_innermost` says that the kernel will make no user namespace within this one. */
void confine_early(const char *uid, const char *gid, bool is_innermost);
/* Confines this process for good, and reports what it then finds around itself. */
int confine_guest(const struct setup *setup, struct command_walls *walls, struct evidence *evidence,
                  cordon_error *error);
/* Forks a slot, which calls `serve` and does not come back from it. Returns its pid, or -1 with errno. */
pid_t confine_fork_slot(const struct command_walls *walls, void (*serve)(void *argument), void *argument);
/* Enters the walls' ruleset, if there is one, between vfork and exec. -1 with errno. */
int confine_command(const struct command_walls *walls);
