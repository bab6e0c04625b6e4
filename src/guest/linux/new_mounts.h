/* Lets a command that has namespaces of its own mount the few file systems that a sandbox is built from.
 *
 * The type lies in the command's memory, so the call cannot be judged and then left to continue. A child of the guest's
 * joins the caller's namespaces, and makes the call with its own copy of the arguments. There it has the caller's user
 * and no capability that the caller lacks. It is not dumpable, and its memory belongs to the sandbox's user namespace,
 * so that no command can trace it. Binds, moves and remounts name no type, and go on as they are. */
#pragma once

#include "guest/linux/calls/notify.h"

void new_mounts_on_mount(void *owner, const struct notification *call);
void new_mounts_on_fsopen(void *owner, const struct notification *call);
