/* How `sudo` works under no_new_privs, where no program can be setuid.
 *
 * The sandbox's user namespace gets one child, which has the same ids and belongs to the default account. The kernel
 * gives a namespace's owner every capability in it, so `sudo` joins it and becomes root there. It stays the same
 * process, under the same filter, Landlock layers and limits. The child owns no other namespace, so its capabilities
 * reach the sandbox's files and accounts, and not its mounts, its network or the guest. */
#pragma once

#include "base/error.h"

/* As the default account, with CAPABILITIES_OF_SET_UP. Mounts the child at SANDBOX_ROOT_NAMESPACE, forbids any other,
 * and makes the kernel's settings read-only, of which some are open to any namespace's root. */
int root_namespace_make(cordon_error *error);
