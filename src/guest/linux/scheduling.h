/* Without a PID namespace, the kernel lets a process change the priority, CPUs and limits of any other of its user, so
 * the allow-list takes only the id 0. But C libraries name a thread by its id, even to itself. The guest lets such a
 * call run if its target is in the sandbox.
 *
 * The id is in a register, and cannot change after the look. For it to come to mean a host process, the target would
 * have to end, and its number be given out again, between the look and the call. */
#pragma once

#include "os/loop.h"

/* Before the first command. Only Landlock tells the sandbox's processes from others: without it all are refused. */
int scheduling_register(struct loop *loop, bool has_landlock, cordon_error *error);
