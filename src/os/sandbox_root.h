/* What the keeper, the guest and `sudo` agree on about a sandbox with a private root. */
#pragma once

#define SANDBOX_ROOT_SUDO "/dev/.root/sudo"
/* The user namespace that `sudo` joins: see guest/linux/accounts/root_namespace.h. */
#define SANDBOX_ROOT_NAMESPACE "/dev/.root/namespace"
